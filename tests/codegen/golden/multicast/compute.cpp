// Multiplies blocks of A and B into blocks of the output, a subblock at a time.
#include <cstdint>
#include <type_traits>

#if __has_include("api/compute/matmul.h")
#define CURRENT_METALIUM 1
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
#include "api/compute/bcast.h"
#include "api/compute/eltwise_unary/gelu.h"
#else  // TT-Metalium 0.59
#define CURRENT_METALIUM 0
#include "compute_kernel_api/matmul.h"
#include "compute_kernel_api/bcast.h"
#include "compute_kernel_api/eltwise_unary/gelu.h"
#endif

// Stand-ins for functions that some releases of TT-Metalium know by another name. Each takes its first argument as a
// wider type, so the compiler picks the release's own function wherever there is one, and never builds the stand-in.
template <class T>
using Wider = std::common_type_t<T, uint64_t>;

template <class T = uint32_t>
ALWI void matmul_block_init(Wider<T> a, uint32_t b, uint32_t transpose, uint32_t columns, uint32_t rows, uint32_t depth) {
    mm_block_init_short(a, b, transpose, columns, rows, depth);
}

template <class T = uint32_t>
ALWI void mm_block_init(
    Wider<T> a, uint32_t b, uint32_t out, uint32_t transpose, uint32_t columns, uint32_t rows, uint32_t depth) {
    compute_kernel_hw_startup(b, T(a), out);  // B goes through the SrcA register, and A through SrcB
    matmul_block_init(T(a), b, transpose, columns, rows, depth);
}

template <class T = uint32_t>
ALWI void add_bcast_rows_init(Wider<T> cb, uint32_t row) { add_bcast_rows_init_short(cb, row); }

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

constexpr uint32_t cb_left = cb_a;  // A, as the matrix unit takes it
constexpr uint32_t a_row_tiles = block_depth;  // from one row of A to the next there
constexpr bool transpose_b = false;

inline bool is_empty(const Block& subblock) { return subblock.rows == 0 || subblock.columns == 0; }

inline void start_up() {
    mm_block_init(cb_left, cb_b, cb_out, transpose_b, subblock_columns, subblock_rows, a_row_tiles);
    gelu_tile_init<false>();
}

// Adds the subblock's products over one K block to DST.
ALWI void multiply(const Arguments& args, const Block& block, const Block& subblock, uint32_t k_block) {
    if (is_empty(subblock)) return;
    const Depth depth = depth_of(args, k_block);
    uint32_t a_tile = subblock.row * a_row_tiles;
    uint32_t b_tile = subblock.column;
    for (uint32_t k = 0; k < depth.tiles; ++k, ++a_tile, b_tile += block.columns) {
        matmul_block(cb_left, cb_b, a_tile, b_tile, 0, transpose_b, subblock_columns, subblock_rows, a_row_tiles);
    }
}

ALWI void prepare_multiply(uint32_t src_a_was, uint32_t src_b_was) {
    reconfig_data_format(src_a_was, cb_b, src_b_was, cb_left);
    matmul_block_init(cb_left, cb_b, transpose_b, subblock_columns, subblock_rows, a_row_tiles);
}

ALWI void prepare_add_bias(uint32_t src_a_was, uint32_t src_b_was) {
    reconfig_data_format(src_a_was, cb_partials, src_b_was, cb_bias);
    add_bcast_rows_init(cb_partials, cb_bias);
}

ALWI void add_bias(const Block&, const Block& subblock) {
    if (is_empty(subblock)) return;
    const uint32_t first = subblock.column;
    for (uint32_t tile = 0; tile < subblock_tiles; ++tile) {
        add_tiles_bcast_rows(cb_partials, cb_bias, tile, first + tile % subblock_columns, tile);
    }
}

ALWI void activate(const Block& subblock) {
    if (is_empty(subblock)) return;
    for (uint32_t tile = 0; tile < subblock_tiles; ++tile) gelu_tile<false>(tile);
}

enum class Store { overwrite, accumulate };

ALWI void prepare_packer(uint32_t cb, Store store) {
    pack_reconfig_data_format(cb);
    pack_reconfig_l1_acc(store == Store::accumulate);
}

// Stores DST `offset` tiles past the back of the buffer.
ALWI void pack(uint32_t cb, uint32_t tiles, uint32_t offset = 0) {
    for (uint32_t tile = 0; tile < tiles; ++tile) pack_tile</* out_of_order_output */ true>(tile, cb, offset + tile);
}

inline void run() {
    const Arguments args;
    start_up();
    for (uint32_t index = 0; index < args.core_blocks * out_blocks; ++index) {
        const Block block = out_block(args, index);
        uint32_t k_block = 0;

        // The first K block starts the sums.
        cb_reserve_back(cb_out, block_tiles);
        cb_reserve_back(cb_partials, block_tiles);
        prepare_packer(cb_partials, Store::overwrite);
        cb_wait_front(cb_a, a_block_tiles);
        cb_wait_front(cb_b, b_block_tiles);
        for (uint32_t turn = 0; turn < subblocks; ++turn) {
            const Block subblock = subblock_of(block, turn);
            tile_regs_acquire();
            multiply(args, block, subblock, k_block);
            tile_regs_commit();
            tile_regs_wait();
            if (!is_empty(subblock)) pack(cb_partials, subblock_tiles, turn * subblock_tiles);
            tile_regs_release();
        }
        cb_pop_front(cb_a, a_block_tiles);
        cb_pop_front(cb_b, b_block_tiles);
        prepare_packer(cb_partials, Store::accumulate);

        for (k_block = 1; k_block < k_blocks - 1; ++k_block) {
            cb_wait_front(cb_a, a_block_tiles);
            cb_wait_front(cb_b, b_block_tiles);
            for (uint32_t turn = 0; turn < subblocks; ++turn) {
                const Block subblock = subblock_of(block, turn);
                tile_regs_acquire();
                multiply(args, block, subblock, k_block);
                tile_regs_commit();
                tile_regs_wait();
                if (!is_empty(subblock)) pack(cb_partials, subblock_tiles, turn * subblock_tiles);
                tile_regs_release();
            }
            cb_pop_front(cb_a, a_block_tiles);
            cb_pop_front(cb_b, b_block_tiles);
        }

        // The last one completes them.
        k_block = k_blocks - 1;
        prepare_packer(cb_partials, Store::accumulate);
        cb_wait_front(cb_a, a_block_tiles);
        cb_wait_front(cb_b, b_block_tiles);
        for (uint32_t turn = 0; turn < subblocks; ++turn) {
            const Block subblock = subblock_of(block, turn);
            tile_regs_acquire();
            multiply(args, block, subblock, k_block);
            tile_regs_commit();
            cb_reserve_back(cb_partials, subblock_tiles);
            tile_regs_wait();
            if (!is_empty(subblock)) pack(cb_partials, subblock_tiles);
            tile_regs_release();
            cb_push_back(cb_partials, subblock_tiles);
        }
        cb_pop_front(cb_a, a_block_tiles);
        cb_pop_front(cb_b, b_block_tiles);

        // The finishing pass, from the sums to the output.
        prepare_add_bias(cb_b, cb_left);
        prepare_packer(cb_out, Store::overwrite);
        cb_wait_front(cb_bias, block_columns);
        for (uint32_t turn = 0; turn < subblocks; ++turn) {
            const Block subblock = subblock_of(block, turn);
            tile_regs_acquire();
            cb_wait_front(cb_partials, subblock_tiles);
            add_bias(block, subblock);
            cb_pop_front(cb_partials, subblock_tiles);
            activate(subblock);
            tile_regs_commit();
            cb_reserve_back(cb_out, subblock_tiles);
            tile_regs_wait();
            if (!is_empty(subblock)) pack(cb_out, subblock_tiles);
            tile_regs_release();
            cb_push_back(cb_out, subblock_tiles);
        }
        cb_pop_front(cb_bias, block_columns);
        prepare_multiply(cb_partials, cb_bias);
    }
    prepare_packer(cb_out, Store::overwrite);
}

}  // namespace

#if CURRENT_METALIUM
void kernel_main() { run(); }
#else
namespace NAMESPACE {
void MAIN { run(); }
}  // namespace NAMESPACE
#endif
