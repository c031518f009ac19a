from .emission import emit as emit
from .explanation import explain as explain
from .hardware import boards as boards
from .prediction import predict as predict
from .running import Result as Result
from .running import run as run
from .search.settings import SearchSettings as SearchSettings
