"""The compute stage fits DST, takes it and gives it back in order, and takes each part of a sum exactly once."""

from collections import Counter
from dataclasses import dataclass, field

from codegen.ir.program import SUMS, Program, Stage
from codegen.ir.steps import Dst, Math, Pack, Prepare, PreparePacker, Repeat, Step, Steps
from codegen.verifier.errors import require
from cost_models.vocabulary import Activation

_PARTS = {Math.LOAD_INCOMING: "the incoming sums", Math.ADD_BIAS: "the bias", Math.ACTIVATE: "the activation"}
_NEXT = dict(zip(Dst, (Dst.COMMIT, Dst.WAIT, Dst.RELEASE, Dst.ACQUIRE), strict=True))


def check_dst(program: Program) -> None:
    roles = {(site.stages[-1], site.links[SUMS].upstream is not None, site.finishes) for site in program.sites}
    for stage, receives, finishes in roles:
        _check_stage(program, stage, receives=receives, finishes=finishes)


def _check_stage(program: Program, stage: Stage, *, receives: bool, finishes: bool) -> None:
    """Two middle K blocks and two out blocks stand for any number: the second starts as all later ones do."""
    k_blocks = min(program.tiling.k_blocks, 4)
    k_loop = (stage.first_k + stage.middle_k * (k_blocks - 2) if k_blocks > 1 else ()) + stage.last_k
    unit = _Unit(program.workload.dst_tiles)
    unit.run(stage.start)
    for _ in range(2):
        unit.run(k_loop + stage.after_k)
        summed = unit.sums.pop("out" if finishes else "partials", Counter())
        what = "the output" if finishes else "the sums that are passed on"
        found = summed[Math.MULTIPLY]
        require(found == k_blocks, f"{what} would hold {found} of every {k_blocks} K blocks")
        for work, wanted in (
            (Math.LOAD_INCOMING, receives),
            (Math.ADD_BIAS, finishes and program.workload.bias),
            (Math.ACTIVATE, finishes and program.workload.activation is not Activation.NONE),
        ):
            require(summed[work] == wanted, f"{what} would take {_PARTS[work]} {summed[work]} times, not {wanted:d}")
    unit.run(stage.finish)
    require(unit.packer == PreparePacker("out"), "the packer's accumulation or ReLU would outlive the program")


@dataclass
class _Unit:
    capacity: int
    phase: Dst = Dst.RELEASE
    was_used: bool = False  # in this phase
    prepared: Math = Math.MULTIPLY
    packer: PreparePacker = field(default_factory=lambda: PreparePacker("out"))
    in_dst: Counter[Math] = field(default_factory=Counter)  # how often each kind of work went into what DST holds
    sums: dict[str, Counter[Math]] = field(default_factory=dict)  # and in each buffer

    def run(self, steps: Steps) -> None:
        for step in steps:
            self._take(step)

    def _take(self, step: Step) -> None:
        match step:
            case Repeat():
                phase, settings = self.phase, (self.prepared, self.packer)
                self.run(step.body)
                repeatable = phase is self.phase is Dst.RELEASE and settings == (self.prepared, self.packer)
                require(repeatable or step.count == 1, "one turn of a loop passes DST or a setting on to the next")
            case Dst():
                require(step is _NEXT[self.phase], f"{step} follows {self.phase}")
                require(self.was_used or step in (Dst.ACQUIRE, Dst.WAIT), f"nothing is done with DST before {step}")
                self.phase, self.was_used = step, False
                self.in_dst = Counter() if step is Dst.ACQUIRE else self.in_dst
            case Prepare():
                require(step.after is self.prepared, f"{step} follows {self.prepared}")
                self.prepared = step.work
            case PreparePacker():
                self.packer = step
            case Math():
                self._work(step)
            case Pack():
                self._pack(step)

    def _work(self, work: Math) -> None:
        require(self.phase is Dst.ACQUIRE, f"{work} does not hold DST")
        require(work in (self.prepared, Math.ACTIVATE), f"{work} runs on a unit set up for {self.prepared}")
        self.was_used = True
        if work not in (Math.MULTIPLY, Math.ACTIVATE):  # the others replace what DST holds
            from_partials = work in (Math.RELOAD, Math.ADD_BIAS)
            self.in_dst = self.sums.get("partials", Counter()) if from_partials else Counter()
        require(not self.in_dst[Math.ACTIVATE], f"{work} follows the activation")
        self.in_dst = self.in_dst + Counter([work])

    def _pack(self, pack: Pack) -> None:
        require(pack.tiles <= self.capacity, f"{pack.tiles} tiles do not fit the {self.capacity} of DST")
        require(self.phase is Dst.WAIT, f"{pack} does not hold DST")
        require(self.packer.buffer == pack.buffer, f"{pack} finds the packer set up for {self.packer.buffer}")
        self.was_used = True
        held = self.sums.get(pack.buffer, Counter()) if self.packer.accumulate else Counter()
        packed = self.in_dst + Counter([Math.ACTIVATE] if self.packer.relu else [])
        require(not (held and (held + packed)[Math.ACTIVATE]), f"{pack} adds to sums, one of which is activated")
        self.sums[pack.buffer] = packed + held
