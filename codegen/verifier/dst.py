"""The compute stage fits DST, takes it and gives it back in order, and sums every K block exactly once."""

from dataclasses import dataclass, field

from codegen.ir.program import Engine, Program, Stage
from codegen.ir.steps import Dst, Math, Pack, Prepare, PreparePacker, Repeat, Step, Steps
from codegen.verifier.errors import require

_NEXT = dict(zip(Dst, (Dst.COMMIT, Dst.WAIT, Dst.RELEASE, Dst.ACQUIRE), strict=True))


def check_dst(program: Program) -> None:
    for stage in program.stages:
        if stage.engine is Engine.COMPUTE:
            _check_stage(program, stage)


def _check_stage(program: Program, stage: Stage) -> None:
    """Two middle K blocks and two out blocks stand for any number: the second starts as all later ones do."""
    k_blocks = min(program.tiling.k_blocks, 4)
    k_loop = (stage.first_k + stage.middle_k * (k_blocks - 2) if k_blocks > 1 else ()) + stage.last_k
    unit = _Unit(program.workload.dst_tiles)
    unit.run(stage.start)
    for _ in range(2):
        unit.run(k_loop + stage.after_k)
        summed = unit.sums.pop("out", 0)
        require(summed == k_blocks, f"the output would hold {summed} of every {k_blocks} K blocks")
    unit.run(stage.finish)
    require(unit.packer == PreparePacker("out"), "the packer's accumulation or ReLU would outlive the program")


@dataclass
class _Unit:
    capacity: int
    phase: Dst = Dst.RELEASE
    was_used: bool = False  # in this phase
    prepared: Math = Math.MULTIPLY
    packer: PreparePacker = field(default_factory=lambda: PreparePacker("out"))
    in_dst: int = 0  # K blocks summed in DST
    sums: dict[str, int] = field(default_factory=dict)  # and in each buffer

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
                self.phase, self.was_used, self.in_dst = step, False, 0 if step is Dst.ACQUIRE else self.in_dst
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
        if work is Math.MULTIPLY:
            self.in_dst += 1
        elif work in (Math.RELOAD, Math.ADD_BIAS):
            self.in_dst = self.sums.get("partials", 0)

    def _pack(self, pack: Pack) -> None:
        require(pack.tiles <= self.capacity, f"{pack.tiles} tiles do not fit the {self.capacity} of DST")
        require(self.phase is Dst.WAIT, f"{pack} does not hold DST")
        require(self.packer.buffer == pack.buffer, f"{pack} finds the packer set up for {self.packer.buffer}")
        self.was_used = True
        self.sums[pack.buffer] = self.in_dst + (self.sums.get(pack.buffer, 0) if self.packer.accumulate else 0)
