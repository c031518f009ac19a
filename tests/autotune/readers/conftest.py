import json

import pytest

from tests.pasted_configs import SHAPE


@pytest.fixture
def explained(cli):
    def explain(text, *flags):
        result = cli("explain", "-", *SHAPE, *flags, "--json", input=text)
        assert result.exit_code in (0, 1), result.stderr
        report = json.loads(result.stdout)
        return report["config"], " ".join(report["notes"])

    return explain
