"""ttnn's printed forms and debug log, C++ and tt-mlir, respelled until only their brackets differ from Python's."""

import re
import unicodedata

from codegen.ttnn_calls.mlir import MLIR_CLASSES, MLIR_KEYWORDS

Rewrites = tuple[tuple[str, str], ...]

_SURROUNDINGS: Rewrites = (
    (r"\r\n?", "\n"),
    (r"[\u201c\u201d]", '"'),
    (r"[\u2018\u2019]", "'"),
    (r"[\0\ufeff\u200b]|\x1b\[[0-9;]*m", ""),
    (r"```\w*|`|^ *(>>>|\.\.\.) ", ""),
    (r"\\\n", " "),
    (r'^Traceback .*|^ *File ".*\n(    .*\n)*|^(E +)?(\w+: )?TT_THROW @.*|^(E +)?(info:|backtrace:| *--- .*) *$', ""),
)
_LOG: Rewrites = (
    (r"^[^=\n]*\| *(Op|DEBUG) *\|| \(\w+\.[ch]pp:\d+\) *$", ""),
    (r"^[ \t]*(Program (Hash|Cache Hit):.*|Attributes:|Tensors Args:) *$", ""),
    (r"^[ \t]*(Launching|Finished) \w* ?Operation: \"?(?!Minimal)Matmul.*", ""),
    (r"^[ \t]*Launching \w* ?Operation: \"?MinimalMatmul.*", 'family = "minimal"'),
)
_CPP: Rewrites = (
    (r"/\* *(\w+) *= *\*/", r".\1 = "),
    (r"//.*|/\*[^*]*\*/|^ *#.*", ""),
    (r"\b(\d+)[uUlLf]+\b", r"\1"),
    (r"/", "//"),  # of integers
    (r"\b(const|constexpr|static|auto|unsigned|int|bool|(std::)?(size|u?int\d+)_t)&? +(?=[\w:])", ""),
    (r"(?<![\w:])([\w:]+) +(\w+) *(= *)?\{", r"\2 = \1{"),
    (r"(?<![\w:])[\w:]+ +(?=\w+ *=[^=])", ""),
    (r"=\s*\n\s*", "= "),
    (r"(Config)\s+\{", r"\1{"),
    (r"([{,]\s*)\.(?=\w+\s*=)", r"\1"),
)
_MLIR: Rewrites = (
    (r"//.*", ""),
    (r"(?<=\d) *: *[a-z]+\d+", ""),
    (r"(op_type *= *)(\w+)", r'\1"\2"'),
    (r"#ttcore\.supportedDataTypes<(\w+)>", r'"\1"'),
    (r"bfp_bf(\d)", r"bfp\1"),
    *((rf"\b{theirs}\b", ours) for ours, theirs in (MLIR_CLASSES | MLIR_KEYWORDS).items()),
    (r"[#!]|->", ""),
    (r"<", "("),
    (r">", ")"),
)
_PRINTED: Rewrites = (
    (r"(?<![\w\])])::(?=\w)", ""),
    (r"::\s*(?=\w)", "."),
    (r"(?<=\w)<[\w.;, ]+>(?=[({])", ""),  # a template's arguments
    (r"((?:_grid_size|_core_coord|core_grid) *= *)(\d+)-(\d+)", r"\1(\2, \3)"),
    (r"(allowed_worker_cores=)\{\[0-0 - (\d+)-(\d+)\]\}", r"\1(\2 + 1, \3 + 1)"),
)
_ATTRIBUTE = re.compile(r"'(\w+)': '([^']*)'")
_MLIR_OP = re.compile(r'(?:%\w+ = )?"ttnn\.(?:matmul|linear)"\(([^)]*)\)\s*(?:<\{([^{}]*)\}>)?\s*:?')
_COMMENT_OR_STRING = re.compile(r"""#.*|("{3}|'{3})[\s\S]*?\1|("[^"\n]*"|'[^'\n]*')""")


def as_python(text: str) -> str:
    """The text as Python, without comments and docstrings, whose text could pass for a call."""
    text = _rewritten(unicodedata.normalize("NFKC", text), _SURROUNDINGS + _LOG)
    if is_attributes(text):
        text = "\n".join(f"{name} = {value or None}" for name, value in _ATTRIBUTE.findall(text))
    elif re.search(r'#ttnn\.\w+<|"ttnn\.\w+"\(', text):
        text = _rewritten(_MLIR_OP.sub(_op_attributes, text), _MLIR)
    elif re.search(r"[{,]\s*(\.|/\* *)[a-z]\w*\s*=", text, re.IGNORECASE):
        text = _rewritten(text, _CPP)
    return _rewritten(_COMMENT_OR_STRING.sub(lambda match: match[2] or "", text), _PRINTED)


def is_attributes(text: str) -> bool:
    """Whether it is a profiler's `{'name': 'value'; ...}`, or a part of that."""
    return bool(_ATTRIBUTE.search(text)) and not re.search(r"[(=]", _ATTRIBUTE.sub("", text))


def _op_attributes(op: re.Match[str]) -> str:
    return f"{op[2] or ''}\nbias = {op[1].count('%') > 2}\n"


def _rewritten(text: str, rewrites: Rewrites) -> str:
    for pattern, replacement in rewrites:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text
