"""How the output and K are cut into blocks. All sizes are in tiles."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Tiling:
    """The output is `batches` sheets, each cut into core blocks, those into out blocks, and those into subblocks.

    Core blocks are numbered row by row, sheet after sheet. Blocks at an edge keep their size and are part filled.
    """

    batches: int
    sheet_rows: int
    sheet_columns: int
    core_blocks_down: int
    core_blocks_across: int
    core_rows: int
    core_columns: int
    block_rows: int
    block_columns: int
    subblock_rows: int
    subblock_columns: int
    out_blocks_down: int
    out_blocks_across: int
    k_tiles: int
    block_depth: int  # K tiles in a K block
    k_blocks: int  # of one slice of K
    a_uses: int  # consecutive out blocks that one fetch of A serves
    core_block_stride: int  # from one of a site's core blocks to its next

    @property
    def core_blocks(self) -> int:
        return self.batches * self.core_blocks_down * self.core_blocks_across

    @property
    def block_tiles(self) -> int:
        return self.block_rows * self.block_columns

    @property
    def subblock_tiles(self) -> int:
        return self.subblock_rows * self.subblock_columns

    @property
    def subblocks(self) -> int:
        return self.block_tiles // self.subblock_tiles

    def tiles_of(self, tensor: str) -> int:
        """Tiles in one block of an input."""
        depth = self.block_depth
        columns = min(self.block_columns, self.core_columns)
        return {"a": self.block_rows * depth, "b": depth * columns, "bias": self.block_columns}[tensor]

    @property
    def packs_by_rows(self) -> bool:
        """Whether a core block's tiles leave the packer in the order of a shard's, with none in between."""
        whole = not (self.core_rows % self.block_rows or self.core_columns % self.block_columns)
        shapes = ((self.block_rows, self.block_columns), (self.subblock_rows, self.subblock_columns))
        return whole and all(rows == 1 or columns == self.core_columns for rows, columns in shapes)

    def span_of(self, core_block: int) -> tuple[range, range]:
        """The output's rows, counted through all batches, and its columns."""
        sheet, place = divmod(core_block, self.core_blocks_down * self.core_blocks_across)
        down, across = divmod(place, self.core_blocks_across)
        rows = range(sheet * self.sheet_rows, (sheet + 1) * self.sheet_rows)[down * self.core_rows :]
        return rows[: self.core_rows], range(self.sheet_columns)[across * self.core_columns :][: self.core_columns]
