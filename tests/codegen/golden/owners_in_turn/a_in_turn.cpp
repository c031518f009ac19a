// Receives the blocks of A, and multicasts those of its own shard of A, in turn with the other owners.
// The kernel compiler includes the dataflow API before this file.
#include <cstdint>

namespace {

// The output is cut into core blocks, those into out blocks, and those into subblocks. Sizes are in 32x32 tiles.
constexpr uint32_t m_tiles = 32, k_tiles = 32, n_tiles = 32;  // of one batch
constexpr uint32_t sheet_rows = 32;  // rows that are split among the cores at one time
constexpr uint32_t core_rows = 4, core_columns = 4;
constexpr uint32_t block_rows = 4, block_columns = 4, block_depth = 2;
constexpr uint32_t subblock_rows = 2, subblock_columns = 4;
constexpr uint32_t core_blocks_down = 8, core_blocks_across = 8;
constexpr uint32_t core_block_stride = 64;  // from one of this core's blocks to its next
constexpr uint32_t out_blocks_down = 1, out_blocks_across = 1, k_blocks = 16;

constexpr uint32_t out_blocks = out_blocks_down * out_blocks_across;
constexpr uint32_t a_block_tiles = block_rows * block_depth, b_block_tiles = block_depth * block_columns;
constexpr uint32_t block_tiles = block_rows * block_columns, subblock_tiles = subblock_rows * subblock_columns;
constexpr uint32_t subblocks = block_tiles / subblock_tiles;

// A block at an edge keeps its place in the buffers, and is part filled.
constexpr bool ragged_rows = core_blocks_down * core_rows > sheet_rows || core_rows % block_rows;
constexpr bool ragged_columns = core_blocks_across * core_columns > n_tiles || core_columns % block_columns;

constexpr uint32_t cb_a = 0;  // 16 tiles of bf16
constexpr uint32_t cb_b = 1;  // 16 tiles of bf16
constexpr uint32_t cb_out = 4;  // 16 tiles of bf16: this core's shard of the tensor
constexpr uint32_t cb_partials = 5;  // 16 tiles of bf16, in the memory of cb_out

struct Arguments {
    const uint32_t first_core_block = get_arg_val<uint32_t>(0);
    const uint32_t core_blocks = get_arg_val<uint32_t>(1);
    const uint32_t core_x = get_arg_val<uint32_t>(2);
    const uint32_t core_y = get_arg_val<uint32_t>(3);
    const uint32_t a_first_x = get_arg_val<uint32_t>(4);
    const uint32_t a_first_y = get_arg_val<uint32_t>(5);
    const uint32_t a_last_x = get_arg_val<uint32_t>(6);
    const uint32_t a_last_y = get_arg_val<uint32_t>(7);
    const uint32_t a_address = get_common_arg_val<uint32_t>(0);
    const uint32_t first_a_slot = get_write_ptr(cb_a);  // the same on every core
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

// A logical core. After the tensors' addresses, the launcher gives the NoC coordinate of each column, then of each row.
struct Core {
    uint8_t x, y;
    uint32_t noc_x() const { return get_common_arg_val<uint32_t>(3 + x); }
    uint32_t noc_y() const { return get_common_arg_val<uint32_t>(11 + y); }
};

// a is l1_block_sharded on 8x8, shards 128x128.
constexpr uint32_t a_tile_bytes = 2048;
constexpr uint32_t a_shard_rows = 4, a_shard_columns = 4, a_shard_tiles = a_shard_rows * a_shard_columns;
constexpr uint32_t a_shards_across = 8;
constexpr Core a_shard_cores[] = {
    {0, 0}, {1, 0}, {2, 0}, {3, 0}, {4, 0}, {5, 0}, {6, 0}, {7, 0}, {0, 1}, {1, 1}, {2, 1}, {3, 1},
    {4, 1}, {5, 1}, {6, 1}, {7, 1}, {0, 2}, {1, 2}, {2, 2}, {3, 2}, {4, 2}, {5, 2}, {6, 2}, {7, 2},
    {0, 3}, {1, 3}, {2, 3}, {3, 3}, {4, 3}, {5, 3}, {6, 3}, {7, 3}, {0, 4}, {1, 4}, {2, 4}, {3, 4},
    {4, 4}, {5, 4}, {6, 4}, {7, 4}, {0, 5}, {1, 5}, {2, 5}, {3, 5}, {4, 5}, {5, 5}, {6, 5}, {7, 5},
    {0, 6}, {1, 6}, {2, 6}, {3, 6}, {4, 6}, {5, 6}, {6, 6}, {7, 6}, {0, 7}, {1, 7}, {2, 7}, {3, 7},
    {4, 7}, {5, 7}, {6, 7}, {7, 7},
};

inline Core a_holder(uint32_t row, uint32_t column) {
    return a_shard_cores[row / a_shard_rows * a_shards_across + column / a_shard_columns];
}

inline uint32_t a_in_shard(const Arguments& args, uint32_t row, uint32_t column) {
    const uint32_t tile = row % a_shard_rows * a_shard_columns + column % a_shard_columns;
    return args.a_address + tile * a_tile_bytes;
}

// K ends inside A's last tile, whose padding may hold anything. Zeros there keep it out of the sums.
inline void clear_padding(uint32_t tile) {
    constexpr uint32_t k_left = 8;
    // A tile is four 16x16 faces, so 64 lines of 16 elements. Block-float tiles begin with their 64 exponents.
    constexpr uint32_t element_bits = a_tile_bytes / 512 * 4, exponent_bytes = a_tile_bytes % 512;
    auto* word = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(tile + exponent_bytes);
    for (uint32_t line = 0; line < 64; ++line) {
        const uint32_t kept = clip(line / 16 % 2 * 16, 16, k_left);
        for (uint32_t bit = 0; bit < 16 * element_bits; bit += 32, ++word) {
            const uint32_t kept_bits = clip(bit, 32, kept * element_bits);
            if (kept_bits < 32) *word = kept_bits ? *word & ((1u << kept_bits) - 1) : 0;
        }
    }
}

inline void clear_k_padding(const Arguments& args, const Block& block, uint32_t k_block) {
    const Depth depth = depth_of(args, k_block);
    if (depth.tiles == 0 || depth.first + depth.tiles < k_tiles) return;
    const uint32_t last = get_write_ptr(cb_a) + (depth.tiles - 1) * a_tile_bytes;
    for (uint32_t r = 0; r < block.rows; ++r) clear_padding(last + r * block_depth * a_tile_bytes);
}

// A `ready` counts the cores downstream that have room for a block, and a `valid` says that the block has landed.
constexpr uint32_t a_ready = get_compile_time_arg_val(0);
constexpr uint32_t a_valid = get_compile_time_arg_val(1);
constexpr uint32_t a_raised = get_compile_time_arg_val(2);

inline volatile tt_l1_ptr uint32_t* semaphore(uint32_t id) {
    return reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(id));
}

inline void signal_a_ready(const Arguments& args, const Block& block, uint32_t k_block) {
    const Core owner = a_holder(block.row, depth_of(args, k_block).first);
    noc_semaphore_inc(get_noc_addr(owner.noc_x(), owner.noc_y(), get_semaphore(a_ready)), 1);
}

constexpr uint32_t destinations = 8;  // cores in the rectangle, with this one

// NoC 1 runs the other way, so there the far corner comes first.
inline uint64_t downstream(const Arguments& args, uint32_t address) {
    const uint32_t x0 = args.a_first_x, y0 = args.a_first_y, x1 = args.a_last_x, y1 = args.a_last_y;
    return noc_index == 0 ? get_noc_multicast_addr(x0, y0, x1, y1, address) : get_noc_multicast_addr(x1, y1, x0, y0, address);
}

inline bool owns_block(const Arguments& args, const Block& block, uint32_t k_block) {
    const Core owner = a_holder(block.row, depth_of(args, k_block).first);
    return owner.noc_x() == args.core_x && owner.noc_y() == args.core_y;
}

// Into the slot that the receivers have reserved, which an owner with no work of its own has to count out.
// Linked, so that the path stays reserved until signal_a_valid() has gone down it.
inline void send_a(const Arguments& args, const Block& block, uint32_t k_block, uint32_t index) {
    constexpr uint32_t slots = 16 / a_block_tiles, row_bytes = block_depth * a_tile_bytes;
    const uint32_t slot = args.first_a_slot + (index * k_blocks + k_block) % slots * a_block_tiles * a_tile_bytes;
    for (uint32_t r = 0; r < block.rows; ++r) {
        const uint32_t source = a_in_shard(args, block.row + r, depth_of(args, k_block).first);
        noc_async_write_multicast_loopback_src(
            source, downstream(args, slot + r * row_bytes), row_bytes, destinations, /* linked */ true);
    }
}

inline void signal_a_valid(const Arguments& args) {
    noc_semaphore_set_multicast_loopback_src(get_semaphore(a_raised), downstream(args, get_semaphore(a_valid)), destinations);
}

}  // namespace

void kernel_main() {
    const Arguments args;
    noc_semaphore_set(semaphore(a_raised), 1);  // the value that signal_a_valid() copies to the receivers
    for (uint32_t index = 0; index < args.core_blocks * out_blocks; ++index) {
        const Block block = out_block(args, index);
        for (uint32_t k_block = 0; k_block < k_blocks; ++k_block) {
            cb_reserve_back(cb_a, a_block_tiles);
            signal_a_ready(args, block, k_block);
            if (owns_block(args, block, k_block)) {
                noc_semaphore_wait(semaphore(a_ready), 8);
                noc_semaphore_set(semaphore(a_ready), 0);
                send_a(args, block, k_block, index);
                noc_async_writes_flushed();
                signal_a_valid(args);
            }
            noc_semaphore_wait(semaphore(a_valid), 1);
            noc_semaphore_set(semaphore(a_valid), 0);
            clear_k_padding(args, block, k_block);
            cb_push_back(cb_a, a_block_tiles);
        }
    }
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}
