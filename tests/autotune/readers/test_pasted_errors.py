"""The messages of ttnn about L1, through `explain`."""

import autotune
from cost_models.problem.hardware import BOARDS
from tests.pasted_configs import SHAPE, WORKLOAD, edited

CLASH_SCRIPT = """
import ttnn
device = ttnn.open_device(device_id=0)
def tensor(shape, memory):
    return ttnn.allocate_tensor_on_device(ttnn.Shape(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory)
held = tensor([64 * 32, 500 * 32], ttnn.L1_MEMORY_CONFIG)
a, b = (tensor([1024, 1024], ttnn.DRAM_MEMORY_CONFIG) for _ in "ab")
try:
    {call}
except RuntimeError as error:
    print("MESSAGE", error)
"""
WIDE = f"ttnn.matmul(a, b, memory_config=ttnn.L1_MEMORY_CONFIG, program_config={edited('_w=2', '_w=8')})"


def test_the_real_clash_message_gives_what_other_tensors_held(run_on_mock, explained):
    message = run_on_mock(BOARDS["n150"], CLASH_SCRIPT.format(call=WIDE)).partition("MESSAGE")[2]
    message = message[: message.index("backtrace:")]
    config, notes = explained(f"{WIDE}\nRuntimeError:{message}")
    assert (config["l1_reserved_bytes"], config["legal"], explained(WIDE)[0]["legal"]) == (500 * 2048, 0, 1)
    assert notes.endswith("--l1-reserved-bytes 1024000.")
    assert "Not read" not in notes


def test_a_clash_message_alone(cli, explained):
    message = (
        "Statically allocated circular buffers in program 7 clash with L1 buffers on core range [(x=0,y=0) - "
        "(x=7,y=7)]. L1 buffer allocated at 999136 and static circular buffer region ends at 1200000"
    )
    config, notes = explained(message)
    assert (config["l1_reserved_bytes"], "another config" in notes) == (500_000, True)
    assert explained(message, "--board", "p150")[0]["l1_reserved_bytes"] == 1_572_864 - 999_136
    assert explained(message, "--a-memory", "l1_interleaved")[0]["l1_reserved_bytes"] == 500_000 - 16 * 2048
    assert explained(message, "--l1-reserved-bytes", 7)[0]["l1_reserved_bytes"] == 7
    assert autotune.explain(WORKLOAD, message).config.board.l1_reserved_bytes == 500_000
    assert "500,000" in cli("explain", message).stderr
    assert "--board" in cli("explain", message.replace("999136", "1570000"), *SHAPE).stderr
    assert "cut short" in cli("explain", message[:120], *SHAPE).stderr


def test_a_clash_is_placed_by_the_l1_of_its_own_release(explained):
    message = "L1 buffer allocated at 104960 and static circular buffer region ends at 200000"
    config, _ = explained(message, "--ttnn-version", "0.72.0")
    assert (config["l1_reserved_bytes"], config["legal"]) == (1_499_136 - 104_960, 0)
    assert "the 1,120 free" in config["reason"]
    assert "the 0 free" in explained(message)[0]["reason"]


def test_the_real_message_of_an_overflow_is_explained(run_on_mock, explained, cli):
    call = (
        f"ttnn.matmul(a, b, program_config={edited('(8, 4)', '(2, 2)', '=8', '=16', 'N=4', 'N=16', '_w=2', '_w=32')})"
    )
    message = run_on_mock(BOARDS["p150"], CLASH_SCRIPT.format(call=call)).partition("MESSAGE")[2]
    message = message[: message.index("backtrace:")]
    config, notes = explained(f"{call}\nRuntimeError:{message}")
    assert (config["chip"], config["legal"], config["l1_reserved_bytes"]) == ("blackhole", 0, 0)
    assert f"buffers take {config['buffer_bytes']:,} bytes" in notes
    assert "Not read" not in notes and "another config" not in notes
    assert "another config" in explained(message)[1]
    assert "bytes past L1" in cli("explain", message).stderr
    assert "--board" in cli("explain", message, *SHAPE, "--board", "n150").stderr
