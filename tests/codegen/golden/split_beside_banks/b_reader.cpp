// Reads the blocks of B.
// The kernel compiler includes the dataflow API before this file.
#include <cstdint>

namespace {

// The output is cut into core blocks, those into out blocks, and those into subblocks. Sizes are in 32x32 tiles.
constexpr uint32_t m_tiles = 2, k_tiles = 191, n_tiles = 144;  // of one batch
constexpr uint32_t sheet_rows = 2;  // rows that are split among the cores at one time
constexpr uint32_t core_rows = 2, core_columns = 18;
constexpr uint32_t block_rows = 2, block_columns = 18, block_depth = 4;
constexpr uint32_t subblock_rows = 2, subblock_columns = 2;
constexpr uint32_t core_blocks_down = 1, core_blocks_across = 8;
constexpr uint32_t core_block_stride = 8;  // from one of this core's blocks to its next
constexpr uint32_t out_blocks_down = 1, out_blocks_across = 1, k_blocks = 8;

constexpr uint32_t out_blocks = out_blocks_down * out_blocks_across;
constexpr uint32_t a_block_tiles = block_rows * block_depth, b_block_tiles = block_depth * block_columns;
constexpr uint32_t block_tiles = block_rows * block_columns, subblock_tiles = subblock_rows * subblock_columns;
constexpr uint32_t subblocks = block_tiles / subblock_tiles;

// A block at an edge keeps its place in the buffers, and is part filled.
constexpr bool ragged_rows = core_blocks_down * core_rows > sheet_rows || core_rows % block_rows;
constexpr bool ragged_columns = core_blocks_across * core_columns > n_tiles || core_columns % block_columns;

constexpr uint32_t cb_a = 0;  // 16 tiles of bf16
constexpr uint32_t cb_b = 1;  // 144 tiles of bf16
constexpr uint32_t cb_out = 4;  // 36 tiles of bf16
constexpr uint32_t cb_partials = 5;  // 36 tiles of fp32
constexpr uint32_t cb_incoming = 6;  // 36 tiles of fp32

struct Arguments {
    const uint32_t first_core_block = get_arg_val<uint32_t>(0);
    const uint32_t core_blocks = get_arg_val<uint32_t>(1);
    const uint32_t first_k = get_arg_val<uint32_t>(2);
    const uint32_t end_k = get_arg_val<uint32_t>(3);
    const uint32_t b_address = get_common_arg_val<uint32_t>(1);
};

// Where a block starts, and how much of it holds data. Rows count through all batches.
struct Block {
    uint32_t row, column, rows, columns;
};

// How much of [start, start + size) lies below `end`.
constexpr uint32_t clip(uint32_t start, uint32_t size, uint32_t end) {
    return start >= end ? 0 : start + size <= end ? size : end - start;
}

// This core's `index`th out block.
inline Block out_block(const Arguments& args, uint32_t index) {
    const uint32_t core_block = args.first_core_block + index / out_blocks * core_block_stride;
    const uint32_t sheet = core_block / (core_blocks_down * core_blocks_across);
    const uint32_t core_row = core_block / core_blocks_across % core_blocks_down * core_rows;
    const uint32_t core_column = core_block % core_blocks_across * core_columns;
    const uint32_t row = index / out_blocks_across % out_blocks_down * block_rows;
    const uint32_t column = index % out_blocks_across * block_columns;
    return {
        sheet * sheet_rows + core_row + row,
        core_column + column,
        ragged_rows ? clip(row, block_rows, clip(core_row, core_rows, sheet_rows)) : block_rows,
        ragged_columns ? clip(column, block_columns, clip(core_column, core_columns, n_tiles)) : block_columns};
}

// The block's `index`th subblock, with its start counted from the block's.
inline Block subblock_of(const Block& block, uint32_t index) {
    constexpr uint32_t across = block_columns / subblock_columns;
    const uint32_t row = index / across * subblock_rows, column = index % across * subblock_columns;
    return {
        row,
        column,
        ragged_rows ? clip(row, subblock_rows, block.rows) : subblock_rows,
        ragged_columns ? clip(column, subblock_columns, block.columns) : subblock_columns};
}

// The K tiles of a K block.
struct Depth {
    uint32_t first, tiles;
};

// This core multiplies only a slice of K. Its last K block may be short, or empty.
inline Depth depth_of(const Arguments& args, uint32_t k_block) {
    const uint32_t first = args.first_k + k_block * block_depth;
    return {first, clip(first, block_depth, args.end_k)};
}

// b is dram_width_sharded on 8x1, shards 6112x576.
constexpr uint32_t b_tile_bytes = 2048;
constexpr uint32_t b_shard_rows = 191, b_shard_columns = 18, b_shard_tiles = b_shard_rows * b_shard_columns;

inline uint32_t b_in_shard(const Arguments& args, uint32_t row, uint32_t column) {
    const uint32_t tile = row % b_shard_rows * b_shard_columns + column % b_shard_columns;
    return args.b_address + tile * b_tile_bytes;
}

// The NoC address of a tile, by its row and column as the tensor is stored.
inline uint64_t b_tile(const Arguments& args, uint32_t row, uint32_t column) {
    return get_noc_addr_from_bank_id</* DRAM */ true>(column / b_shard_columns, b_in_shard(args, row, column));
}

// Starts to read tiles of one row, in one burst from each shard.
inline void fetch_b(const Arguments& args, uint32_t row, uint32_t column, uint32_t tiles, uint32_t place) {
    for (const uint32_t end = column + tiles; column < end;) {
        const uint32_t burst = clip(column, b_shard_columns - column % b_shard_columns, end);
        noc_async_read(b_tile(args, row, column), place, burst * b_tile_bytes);
        column += burst, place += burst * b_tile_bytes;
    }
}

// Starts to read rows of block.columns tiles, with no gaps.
inline void fetch_b_block(const Arguments& args, const Block& block, uint32_t k_block, uint32_t place) {
    const Depth depth = depth_of(args, k_block);
    const uint32_t batch = 0;
    if (block.columns == b_shard_columns && block.column % b_shard_columns == 0 && depth.tiles) {
        // Whole rows of a shard follow one another, so the block is one burst.
        const uint64_t first = b_tile(args, batch * k_tiles + depth.first, block.column);
        noc_async_read(first, place, depth.tiles * b_shard_columns * b_tile_bytes);
        return;
    }
    for (uint32_t k = depth.first; k < depth.first + depth.tiles; ++k, place += block.columns * b_tile_bytes) {
        fetch_b(args, batch * k_tiles + k, block.column, block.columns, place);
    }
}

inline void read_b(const Arguments& args, const Block& block, uint32_t k_block) {
    fetch_b_block(args, block, k_block, get_write_ptr(cb_b));
    noc_async_read_barrier();
}

}  // namespace

void kernel_main() {
    const Arguments args;
    for (uint32_t index = 0; index < args.core_blocks * out_blocks; ++index) {
        const Block block = out_block(args, index);
        for (uint32_t k_block = 0; k_block < k_blocks; ++k_block) {
            cb_reserve_back(cb_b, b_block_tiles);
            read_b(args, block, k_block);
            cb_push_back(cb_b, b_block_tiles);
        }
    }
}
