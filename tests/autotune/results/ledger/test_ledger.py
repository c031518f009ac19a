import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autotune.api.emit import emit
from autotune.results.ledger.audit import check_ledger
from autotune.results.ledger.logs import read_run
from autotune.results.ledger.records import read_ledger, record_run
from autotune.results.ledger.store import row_hash
from cost_models.errors import InputError
from cost_models.problem.workload import Workload

SAMPLE = Path(__file__).parents[3] / "samples/v1/ledger.jsonl"
CFG = (
    "LOGOS_MM_CFG strategy=multicast-split grid=8x8 per_core=3x9 out_block=3x9 in0_block_w=12 subblock=1x3 "
    'origin="autotune" mesh=8x9 sites=64'
)
PASS = "LOGOS_MM_PASS fidelity=HiFi4 fp32=0 l1acc=0 pcc=1 floor=0.99"
CARD_LOG = f"""some driver's chatter
AUTOTUNE_RUN launcher=host.cpp device=card chip=wormhole seed=7
AUTOTUNE_WORKLOAD m=768 k=384 n=2304 fidelity=HiFi4 fp32_acc=0 packer_l1_acc=0
{CFG}
AUTOTUNE_TIME duration_ns=30000 timing=host calls_per_sync=20
{PASS}
"""
LOGOS_LOG = f"""LOGOS_TT_ENV chip=wormhole_b0 so=libttsim.so ttsim_version=1
LOGOS_GRID device=8x9 placed=8x8
{CFG}
LOGOS_CHECKSUM -75 golden -75
LOGOS_MM_DEVICE_CYCLES=373
{PASS}
[5180] 12.3 seconds (0.4 KHz)
"""
LOGOS_SHAPE = ("--m", 768, "--k", 384, "--n", 2304)


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger.jsonl"


@pytest.fixture
def add(cli):
    def run(log, *flags):
        Path("run.log").write_text(log, newline="")
        return cli("ledger", "add", "run.log", "--json", *flags)

    return run


def test_a_row_says_what_the_log_does(add):
    row = json.loads(add(CARD_LOG, "--command", "./matmul_host").stdout)
    wanted = {"chip": "wormhole", "shape": "768x2304x384", "stack": "bundle", "strategy": "multicast-split", "cfg": CFG}
    wanted |= {"fidelity": "HiFi4", "packer_l1_acc": False, "pcc": 1, "floor": 0.99, "duration_ns": 30000, "seed": 7}
    assert row.items() >= (wanted | {"provenance": "measured", "command": "./matmul_host"}).items()
    assert json.loads(Path("ledger.jsonl").read_text()) == row


def test_a_log_of_logos_needs_its_shape_and_gives_no_time(add, cli):
    assert "add --m --k --n" in add(LOGOS_LOG).stderr
    row = json.loads(add(LOGOS_LOG, *LOGOS_SHAPE).stdout)
    assert (row["chip"], row["device"], row["shape"]) == ("wormhole", "simulator", "768x2304x384")
    assert (row["duration_ns"], row["device_cycles"]) == (None, None)
    assert cli("ledger", "check").exit_code == 0


def test_a_log_that_does_not_name_its_device_is_not_taken_for_a_cards(add):
    bare = f"{CFG}\nLOGOS_MM_DEVICE_CYCLES=373\n{PASS}"
    assert "--chip --device" in add(bare, *LOGOS_SHAPE).stderr
    assert json.loads(add(bare, *LOGOS_SHAPE, "--chip", "blackhole", "--device", "card").stdout)["device_cycles"] == 373


def test_a_simulators_time_is_dropped():
    run = read_run(CARD_LOG.replace("device=card", "device=simulator"), {})
    assert (run.duration_ns, run.timing, run.provenance) == (None, None, "modeled")


def test_a_run_through_ttnn_is_of_that_stack():
    assert read_run(CARD_LOG.replace("multicast-split", "vendor"), {}).stack == "ttnn"


@pytest.mark.parametrize(
    "resave",
    [
        lambda log: log.replace("\n", "\r\n\r\n"),
        lambda log: log.replace(" ", " \t"),
        lambda log: "".join(f"12:00:01 \x1b[32m{line}\x1b[0m  \n" for line in log.splitlines()),
        lambda log: log + log,
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(resave):
    assert read_run(resave(CARD_LOG), {}) == read_run(CARD_LOG, {})


@pytest.mark.parametrize(
    ("log", "flags", "words"),
    [
        (CARD_LOG.replace(PASS, ""), (), "no LOGOS_MM_PASS"),
        (CARD_LOG.replace(PASS, "LOGOS_MM_PASS"), (), "a pass gives fidelity"),
        (CARD_LOG + "LOGOS_MM_FAIL pcc=0.2 checksum=1 golden=2", (), "LOGOS_MM_FAIL"),
        (LOGOS_LOG + "[99] ERROR: UndefinedBehavior", LOGOS_SHAPE, "UndefinedBehavior"),
        (CARD_LOG + "AUTOTUNE_ELEMENTS checked=9 wrong=2", (), "wrong=2"),
        (CARD_LOG.replace("pcc=1", "pcc=0.9"), (), "pcc is 0.9"),
        (CARD_LOG.replace("floor=0.99", "floor=0.1"), (), "floor of at least"),
        (CARD_LOG.replace("floor=0.99", "floor=0.9999") + "LOGOS_CHECKSUM 1 golden 2", (), "1 golden 2"),
        (CARD_LOG.replace("pcc=1", "pcc=nan"), (), "a pass gives"),
        (CARD_LOG, ("--fidelity", "LoFi"), "HiFi4, where LoFi was asked for"),
        (CARD_LOG, ("--fp32-acc",), "fp32_acc 0, where 1"),
        (CARD_LOG.replace("l1acc=0", "l1acc=1"), (), "packer_l1_acc 1"),
        (LOGOS_LOG, (*LOGOS_SHAPE, "--device", "card"), "simulator, where card"),
        (CARD_LOG.replace("device=card", "device=mock"), (), "mock device"),
        (CARD_LOG + CARD_LOG.replace("30000", "20000"), (), "several runs"),
        (CARD_LOG.replace("30000", "0"), (), "no run takes"),
        (CARD_LOG.replace("sites=64", "sites=64 extra=1"), (), "as a cfg line"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_run_that_is_refused_writes_nothing(add, log, flags, words):
    result = add(log, *flags)
    assert result.exit_code == 2
    assert words in result.stderr
    assert not Path("ledger.jsonl").exists()


def test_times_are_compared_only_under_the_same_knobs(ledger):
    for log in (CARD_LOG, CARD_LOG.replace("30000", "20000"), CARD_LOG.replace("30000", "9").replace("HiFi4", "LoFi")):
        record_run(log, ledger=ledger)
    assert read_ledger(ledger)["versus_fastest"].to_list() == [1.5, 1.0, None]


def test_a_logs_text_stays_text_in_the_terminal(add, cli):
    add(CARD_LOG.replace("multicast-split", "[bold]\x07"))
    assert "[bold]\\x07" in cli("ledger", "show").stdout


@pytest.mark.parametrize(
    ("change", "rehash", "words"),
    [
        ({"duration_ns": 1.0}, True, "its excerpt gives 30000"),
        ({"date": "2001"}, False, "row_hash"),
        ({"excerpt": []}, True, "refused"),
    ],
)
def test_an_edited_row_is_found(ledger, cli, change, rehash, words):
    row = record_run(CARD_LOG, ledger=ledger) | change
    ledger.write_text(json.dumps(row | {"row_hash": row_hash(row)} if rehash else row) + "\n")
    record_run(CARD_LOG, ledger=ledger)
    result = cli("ledger", "check", "--json")
    assert result.exit_code == 1
    assert list(json.loads(result.stdout)["problems"]) == ["1"] and words in result.stdout
    assert read_ledger(ledger)["intact"].to_list() == [False, True]


def test_a_rows_program_is_checked_while_it_is_there(ledger, tmp_path):
    out = tmp_path / "out"
    emit(Workload(m=64, k=64, n=64), out=out)
    row = record_run(CARD_LOG, ledger=ledger, bundle=out)
    assert row["program_hash"] == json.loads((out / "bundle/spatial.json").read_text())["program_hash"]

    emit(Workload(m=96, k=64, n=64), out=out)  # which keeps the first under earlier/
    assert (check_ledger(ledger).problems, check_ledger(ledger).notes) == ({}, {})
    with pytest.raises(InputError, match="another program"):
        record_run("\n".join(row["excerpt"]), ledger=ledger, bundle=out)

    shutil.rmtree(out / "earlier")
    assert "has changed" in check_ledger(ledger).problems[1]
    record_run(CARD_LOG, ledger=ledger, bundle=out)
    assert check_ledger(ledger).passed and list(check_ledger(ledger).notes) == [1]


def test_a_writer_killed_at_any_byte_loses_no_earlier_row(ledger):
    record_run(CARD_LOG, ledger=ledger)
    whole = ledger.read_bytes()
    for cut in (1, 5, 17, 18, len(whole) // 2, len(whole) - 2):
        for before in (b"", whole):
            ledger.write_bytes(before + whole[:cut])
            assert read_ledger(ledger).height == len(before) // len(whole)
            record_run(CARD_LOG, ledger=ledger)
            assert ledger.read_bytes().startswith(before)
            assert check_ledger(ledger).passed and check_ledger(ledger).rows == len(before) // len(whole) + 1


def test_a_last_row_without_its_newline_is_kept(ledger):
    record_run(CARD_LOG, ledger=ledger)
    ledger.write_text(ledger.read_text().strip())
    record_run(CARD_LOG, ledger=ledger)
    assert read_ledger(ledger)["intact"].to_list() == [True, True]


@pytest.mark.slow
def test_concurrent_writers_lose_no_row(ledger):
    script = (
        "import sys; from autotune.results.ledger.records import record_run\n"
        f"for n in range(25): record_run({CARD_LOG!r}, ledger=sys.argv[1], command=sys.argv[2] + str(n))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, ledger, name]) for name in "abc"]
    assert [writer.wait(300) for writer in writers] == [0, 0, 0]
    assert read_ledger(ledger)["command"].n_unique() == check_ledger(ledger).rows == 75


def test_another_file_is_never_written_to(add):
    Path("notes.json").write_text('{"format": 1}')
    assert "not a ledger" in add(CARD_LOG, "--ledger", "notes.json").stderr
    assert Path("notes.json").read_text() == '{"format": 1}'


def test_the_first_format_still_opens():
    assert check_ledger(SAMPLE).passed
    assert read_ledger(SAMPLE).select("shape", "device", "intact").rows() == [("64x64x96", "simulator", True)]


def test_a_newer_format_is_refused_by_name(ledger):
    ledger.write_text(SAMPLE.read_text().replace('"format_version": 1', '"format_version": 99'))
    for use in (read_ledger, check_ledger, lambda path: record_run(CARD_LOG, ledger=path)):
        with pytest.raises(InputError, match="format version 99"):
            use(ledger)


@given(st.integers(0, len(CARD_LOG)), st.integers(0, 12), st.text(max_size=12) | st.sampled_from(LOGOS_LOG.split()))
def test_any_log_gives_a_run_that_its_excerpt_repeats_or_an_input_error(start, length, text):
    try:
        run = read_run(CARD_LOG[:start] + text + CARD_LOG[start + length :], {})
    except InputError:
        return
    assert read_run("\n".join(run.excerpt), {}) == run


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)


@given(st.sampled_from(list(json.loads(SAMPLE.read_text()))), JSON, st.text(max_size=20))
def test_any_ledger_gives_rows_or_an_input_error(tmp_path, name, value, junk):
    row = json.loads(SAMPLE.read_text()) | {name: value}
    (tmp_path / "ledger").write_text(f"{json.dumps(row | {'row_hash': row_hash(row)})}\n{junk}", encoding="utf-8")
    with suppress(InputError):
        assert check_ledger(tmp_path / "ledger").rows == read_ledger(tmp_path / "ledger").height
