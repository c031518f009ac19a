// Receives the blocks of B, reads the bias, and stores the output.
// The kernel compiler includes the dataflow API before this file.
#include <cstdint>

namespace {

// The output is cut into core blocks, those into out blocks, and those into subblocks. Sizes are in 32x32 tiles.
constexpr uint32_t m_tiles = 32, k_tiles = 32, n_tiles = 64;  // of one batch
constexpr uint32_t sheet_rows = 32;  // rows that are split among the cores at one time
constexpr uint32_t core_rows = 4, core_columns = 6;
constexpr uint32_t block_rows = 4, block_columns = 6, block_depth = 4;
constexpr uint32_t subblock_rows = 4, subblock_columns = 2;
constexpr uint32_t core_blocks_down = 8, core_blocks_across = 11;
constexpr uint32_t core_block_stride = 88;  // from one of this core's blocks to its next
constexpr uint32_t out_blocks_down = 1, out_blocks_across = 1, k_blocks = 8;

constexpr uint32_t out_blocks = out_blocks_down * out_blocks_across;
constexpr uint32_t a_block_tiles = block_rows * block_depth, b_block_tiles = block_depth * block_columns;
constexpr uint32_t block_tiles = block_rows * block_columns, subblock_tiles = subblock_rows * subblock_columns;
constexpr uint32_t subblocks = block_tiles / subblock_tiles;

// A block at an edge keeps its place in the buffers, and is part filled.
constexpr bool ragged_rows = core_blocks_down * core_rows > sheet_rows || core_rows % block_rows;
constexpr bool ragged_columns = core_blocks_across * core_columns > n_tiles || core_columns % block_columns;

constexpr uint32_t cb_a = 0;  // 32 tiles of bf16
constexpr uint32_t cb_b = 1;  // 48 tiles of bfp8
constexpr uint32_t cb_bias = 2;  // 6 tiles of bf16
constexpr uint32_t cb_out = 4;  // 24 tiles of bf16
constexpr uint32_t cb_partials = 5;  // 24 tiles of bf16, in the memory of cb_out

struct Arguments {
    const uint32_t first_core_block = get_arg_val<uint32_t>(0);
    const uint32_t core_blocks = get_arg_val<uint32_t>(1);
    const uint32_t b_upstream_x = get_arg_val<uint32_t>(2);
    const uint32_t b_upstream_y = get_arg_val<uint32_t>(3);
    const uint32_t bias_address = get_common_arg_val<uint32_t>(2);
    const uint32_t out_address = get_common_arg_val<uint32_t>(3);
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

inline Depth depth_of(const Arguments&, uint32_t k_block) {
    const uint32_t first = k_block * block_depth;
    return {first, k_tiles % block_depth ? clip(first, block_depth, k_tiles) : block_depth};
}

// bias is dram_interleaved.
constexpr uint32_t bias_tile_bytes = 2048;

// The NoC address of a tile, by its row and column as the tensor is stored.
inline uint64_t bias_tile(const Arguments& args, uint32_t row, uint32_t column) {
    const InterleavedAddrGen</* DRAM */ true> tiles{.bank_base_address = args.bias_address, .page_size = bias_tile_bytes};
    return tiles.get_noc_addr(row * 64 + column);
}

// Starts to read tiles of one row.
inline void fetch_bias(const Arguments& args, uint32_t row, uint32_t column, uint32_t tiles, uint32_t place) {
    for (uint32_t tile = 0; tile < tiles; ++tile, place += bias_tile_bytes) {
        noc_async_read<bias_tile_bytes>(bias_tile(args, row, column + tile), place, bias_tile_bytes);
    }
}

// out is dram_interleaved.
constexpr uint32_t out_tile_bytes = 2048;

// The NoC address of a tile, by its row and column as the tensor is stored.
inline uint64_t out_tile(const Arguments& args, uint32_t row, uint32_t column) {
    const InterleavedAddrGen</* DRAM */ true> tiles{.bank_base_address = args.out_address, .page_size = out_tile_bytes};
    return tiles.get_noc_addr(row * 64 + column);
}

inline void read_bias(const Arguments& args, const Block& block) {
    fetch_bias(args, 0, block.column, block.columns, get_write_ptr(cb_bias));
    noc_async_read_barrier();
}

inline void write_subblock(const Arguments& args, const Block& block, const Block& subblock) {
    const uint32_t front = get_read_ptr(cb_out), row = block.row + subblock.row, column = block.column + subblock.column;
    for (uint32_t r = 0; r < subblock.rows; ++r) {
        for (uint32_t c = 0; c < subblock.columns; ++c) {
            const uint32_t place = front + (r * subblock_columns + c) * out_tile_bytes;
            noc_async_write<out_tile_bytes>(place, out_tile(args, row + r, column + c), out_tile_bytes);
        }
    }
}

// A `ready` counts the cores downstream that have room for a block, and a `valid` says that the block has landed.
constexpr uint32_t b_ready = get_compile_time_arg_val(0);
constexpr uint32_t b_valid = get_compile_time_arg_val(1);

inline volatile tt_l1_ptr uint32_t* semaphore(uint32_t id) {
    return reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(id));
}

inline void signal_b_ready(const Arguments& args) {
    noc_semaphore_inc(get_noc_addr(args.b_upstream_x, args.b_upstream_y, get_semaphore(b_ready)), 1);
}

}  // namespace

void kernel_main() {
    const Arguments args;
    for (uint32_t index = 0; index < args.core_blocks * out_blocks; ++index) {
        const Block block = out_block(args, index);
        for (uint32_t k_block = 0; k_block < k_blocks; ++k_block) {
            cb_reserve_back(cb_b, b_block_tiles);
            signal_b_ready(args);
            noc_semaphore_wait(semaphore(b_valid), 1);
            noc_semaphore_set(semaphore(b_valid), 0);
            cb_push_back(cb_b, b_block_tiles);
        }
        cb_reserve_back(cb_bias, block_columns);
        read_bias(args, block);
        cb_push_back(cb_bias, block_columns);
        for (uint32_t turn = 0; turn < subblocks; ++turn) {
            const Block subblock = subblock_of(block, turn);
            cb_wait_front(cb_out, subblock_tiles);
            write_subblock(args, block, subblock);
            noc_async_writes_flushed();
            cb_pop_front(cb_out, subblock_tiles);
        }
    }
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}
