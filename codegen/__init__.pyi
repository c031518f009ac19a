from .records import Kernel as Kernel
from .records import ProgramSummary as ProgramSummary
from .records import RuntimeArgLayout as RuntimeArgLayout
from .records import TensixArtifact as TensixArtifact
