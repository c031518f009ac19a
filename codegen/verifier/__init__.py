"""The static verifier. It reads the same steps that the kernels are printed from."""

from dataclasses import replace

from codegen.ir.program import Phase, Program
from codegen.verifier.coverage import check_coverage
from codegen.verifier.dst import check_dst
from codegen.verifier.execution import check_execution
from codegen.verifier.resources import check_resources


def verified(program: Program) -> Program:
    """The program in phase `Verified`, or a `ProgramError` that says what is wrong with it."""
    for check in (check_resources, check_coverage, check_dst, check_execution):
        check(program)
    return replace(program, phase=Phase.VERIFIED)
