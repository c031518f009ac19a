"""What happens when the module is loaded."""

import sys

from codegen.runtime.counting import share_counts
from codegen.runtime.installing import launch_script, print_report

REPORT_AT_EXIT = share_counts(print_report, afresh=__name__ == "__main__")
if __name__ == "__main__":
    launch_script(sys.argv[1:])
