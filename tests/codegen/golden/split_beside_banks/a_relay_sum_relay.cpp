// Receives the blocks of A, passes them on, takes in the sums of the later slices of K, and passes this core's sums on.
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
    const uint32_t a_upstream_x = get_arg_val<uint32_t>(4);
    const uint32_t a_upstream_y = get_arg_val<uint32_t>(5);
    const uint32_t a_next_x = get_arg_val<uint32_t>(6);
    const uint32_t a_next_y = get_arg_val<uint32_t>(7);
    const uint32_t sums_upstream_x = get_arg_val<uint32_t>(8);
    const uint32_t sums_upstream_y = get_arg_val<uint32_t>(9);
    const uint32_t sums_next_x = get_arg_val<uint32_t>(10);
    const uint32_t sums_next_y = get_arg_val<uint32_t>(11);
    const uint32_t first_incoming = get_write_ptr(cb_incoming);  // the same on every core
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

// a is dram_interleaved.
constexpr uint32_t a_tile_bytes = 2048;

// A `ready` counts the cores downstream that have room for a block, and a `valid` says that the block has landed.
constexpr uint32_t a_ready = get_compile_time_arg_val(0);
constexpr uint32_t a_valid = get_compile_time_arg_val(1);
constexpr uint32_t sums_ready = get_compile_time_arg_val(2);
constexpr uint32_t sums_valid = get_compile_time_arg_val(3);

inline volatile tt_l1_ptr uint32_t* semaphore(uint32_t id) {
    return reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(id));
}

inline void signal_a_ready(const Arguments& args) {
    noc_semaphore_inc(get_noc_addr(args.a_upstream_x, args.a_upstream_y, get_semaphore(a_ready)), 1);
}

inline void signal_sums_ready(const Arguments& args) {
    noc_semaphore_inc(get_noc_addr(args.sums_upstream_x, args.sums_upstream_y, get_semaphore(sums_ready)), 1);
}

inline void send_a(const Arguments& args, const Block& block, uint32_t /* k_block */) {
    const uint32_t slot = get_write_ptr(cb_a), bytes = block.rows * block_depth * a_tile_bytes;
    if (bytes) noc_async_write(slot, get_noc_addr(args.a_next_x, args.a_next_y, slot), bytes);
}

// To the core with the slice of K before this one's. Its cb_incoming holds one out block.
inline void send_sums(const Arguments& args, uint32_t turn) {
    constexpr uint32_t bytes = subblock_tiles * 4096;
    const uint64_t target = get_noc_addr(args.sums_next_x, args.sums_next_y, args.first_incoming + turn * bytes);
    noc_async_write(get_read_ptr(cb_partials), target, bytes);
}

// It follows the block down the same virtual channel, and so cannot overtake it.
inline void signal_a_valid(const Arguments& args) {
    noc_semaphore_inc(get_noc_addr(args.a_next_x, args.a_next_y, get_semaphore(a_valid)), 1);
}

// It follows the block down the same virtual channel, and so cannot overtake it.
inline void signal_sums_valid(const Arguments& args) {
    noc_semaphore_inc(get_noc_addr(args.sums_next_x, args.sums_next_y, get_semaphore(sums_valid)), 1);
}

}  // namespace

void kernel_main() {
    const Arguments args;
    for (uint32_t index = 0; index < args.core_blocks * out_blocks; ++index) {
        const Block block = out_block(args, index);
        for (uint32_t k_block = 0; k_block < k_blocks; ++k_block) {
            cb_reserve_back(cb_a, a_block_tiles);
            signal_a_ready(args);
            noc_semaphore_wait(semaphore(a_valid), 1);
            noc_semaphore_set(semaphore(a_valid), 0);
            noc_semaphore_wait(semaphore(a_ready), 1);
            noc_semaphore_set(semaphore(a_ready), 0);
            send_a(args, block, k_block);
            noc_async_writes_flushed();
            signal_a_valid(args);
            cb_push_back(cb_a, a_block_tiles);
        }
        for (uint32_t turn = 0; turn < subblocks; ++turn) {
            cb_reserve_back(cb_incoming, subblock_tiles);
            signal_sums_ready(args);
            noc_semaphore_wait(semaphore(sums_valid), 1);
            noc_semaphore_set(semaphore(sums_valid), 0);
            cb_push_back(cb_incoming, subblock_tiles);
            cb_wait_front(cb_partials, subblock_tiles);
            noc_semaphore_wait(semaphore(sums_ready), 1);
            noc_semaphore_set(semaphore(sums_ready), 0);
            send_sums(args, turn);
            noc_async_writes_flushed();
            signal_sums_valid(args);
            cb_pop_front(cb_partials, subblock_tiles);
        }
    }
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}
