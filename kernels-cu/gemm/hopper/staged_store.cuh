// The epilogue of wide tiles. Each warp passes its pieces through staging buffers of its own to
// TMA, so it waits for no other warp. The addend arrives through the same buffers.
#pragma once

#include <tilewright/epilogue.cuh>
#include <tilewright/mbarrier.cuh>

#include "piece.cuh"
#include "vectors.cuh"
#include "walk.cuh"

// Piece i is in block i % kBlocks, at column i / kBlocks * kPieceColumns.
constexpr int kPiecesAcross = (kWidest + kPieceColumns - 1) / kPieceColumns,
              kPieces = kBlocks * kPiecesAcross;
// Added to a piece's clips, this names the map for a piece that the tile ends in.
constexpr unsigned kLastPiece = 4;
constexpr bool kStoresRows = kUnalignedOutput || kRaggedRows;
constexpr int kFirstHeld = kPieces - kHeldPieces;
// Where a tile's column vectors fit in registers beside its sums and the epilogue's own.
constexpr int kEpilogueRegisters = 52 + 20 * kBlocks;
constexpr int kSumRegisters =
    (kBlocks + kPromotes) * kValues + kHeldPieces * Run::kInPiece * Run::kWords;
constexpr int kVectorRegisters = 2 * kPiecesAcross * RightSide::kVectors;
constexpr bool kLoadsVectorsEarly =
    kVectorRegisters > 0 &&
    kSumRegisters + kVectorRegisters + kEpilogueRegisters <= Registers::consumer;
// Else they are loaded a piece ahead, unless ping-pong hides their latency.
constexpr bool kLoadsVectorsAhead = !kLoadsVectorsEarly && !kPingPong;
constexpr int kBuffers = Smem::Staging::count / kConsumerWarps;
// A buffer is refilled with addend this many pieces after its store, which has then left it.
constexpr int kRefillLag = kBuffers / 4;
// A block's last tile needs no refills: the rest of its addend lands where the stages were.
// Their addresses would spill beside the most sums.
constexpr int kSpareBuffers = kSumRegisters < 192 ? Smem::Spare::count / kConsumerWarps : 0;

class Store {
public:
    // Before `publish_mbarriers`.
    __device__ __forceinline__ Store(const HopperParams& p, unsigned warp, unsigned warp_row)
        : p_(p), warp_(warp), warp_row_(warp_row) {
        if (warp == 0) prefetch_maps(0);
        if (!tw::elect_one()) return;
#pragma unroll
        for (int i = 0; i < kBuffers && has_addend(); ++i) tw::mbarrier_init(barrier(i), 1);
    }

    // How many of its steps `prepare` should wait. Blocks share their reads only while they keep in
    // step, which fetching an addend upsets, so that comes late. Large tiles do it at different
    // times, as their stages would queue behind all their addends at once.
    __device__ __forceinline__ unsigned delay(unsigned steps) const {
        constexpr unsigned kGoldenRatio = 0x9E3779B9, kLargeTile = 128 * 176;
        if (!has_addend()) return 0;
        const bool is_large = kTileRows * width() >= kLargeTile;
        const unsigned left = min(steps, is_large ? 64 : 32);
        const unsigned consumer = (blockIdx.x * kConsumerWarps + warp_) / tw::kWarpgroupWarps;
        return steps - left + (is_large ? __umulhi(consumer * kGoldenRatio, left - left / 4) : 0);
    }

    // Runs once for each tile, before its sums are complete: sends what was held of the last tile,
    // finds this one, and fetches its addend.
    __device__ __forceinline__ void prepare(const Tile& tile) {
        send_held();
        if (!kPingPong || reads_operands()) find(tile);
        if (reads_operands()) fetch_vectors();
        if (p_.target.clips != 0) prefetch_maps(clips(tile));
        if (!has_addend() || !tile.live || !tw::elect_one()) return;
        tw::wait_stores_read();
#pragma unroll 1
        for (int piece = 0; has_piece(piece); ++piece) {
            if (piece < kBuffers) {
                load_addend(piece);
            } else {
                tw::prefetch_box(p_.maps.data[kAddendMap], place(piece));
            }
        }
    }

    __device__ __forceinline__ void store(const Tile& tile, const Sums& sums,
                                          const Smem::Ring& ring, bool is_last) {
        // Ping-pong has time to spare here, and no registers to keep the place in.
        if (kPingPong) find(tile);
        // Apart, so that a product spends nothing on what it does not have.
        const bool uses_spares =
            kSpareBuffers > 0 && has_addend() && is_last && has_piece(kBuffers);
        if (has_addend()) wait_for_addend(0);
        if (uses_spares) load_rest_of_addend(ring);
        if (has_scales(p_.hook)) {
            store<Reads::kScales>(tile, sums, uses_spares);
        } else if (has_addend()) {
            store<Reads::kAddend>(tile, sums, uses_spares);
        } else if (kServesLinear && !reads_vectors(p_.hook)) {
            store<Reads::kSums>(tile, sums);
        } else {
            store<Reads::kVectors>(tile, sums);
        }
    }

    __device__ __forceinline__ void finish() {
        send_held();
        if (tw::elect_one()) tw::wait_stores_read();
    }

private:
    // The last of what an epilogue may read. Scales are those of an affine one, and no other
    // vectors.
    enum class Reads { kSums, kVectors, kAddend, kScales };

    __device__ __forceinline__ bool reads_operands() const {
        return reads_vectors(p_.hook) || has_addend();
    }

    __device__ __forceinline__ void fetch_vectors() {
        const unsigned lane = tw::lane_index();
        const unsigned row = first_row() + lane % kBlocks * kBlockRows + lane / kBlocks % kWarpRows;
        LeftSide::prefetch(p_.hook, min(row, row_end() - 1));
        if constexpr (kLoadsVectorsEarly) {
#pragma unroll
            for (int i = 0; i < kPiecesAcross; ++i) load_columns(early_columns_[i], i);
        } else {
            const unsigned column = first_column() + lane * kWidest / tw::kWarpThreads;
            RightSide::prefetch(p_.hook, min(column, column_end() - 1));
        }
    }

    template <Reads kReads>
    __device__ __forceinline__ void store(const Tile& tile, const Sums& sums,
                                          bool uses_spares = false) {
        constexpr bool kAddend = kReads >= Reads::kAddend, kVectors = kReads >= Reads::kVectors;
        const bool adds = kReads == Reads::kScales ? has_addend() : kAddend;
        PieceVectors columns, next_columns;
        if (kVectors && kLoadsVectorsAhead) load_columns(next_columns, 0);
        Input rows[kBlocks][2];
#pragma unroll
        for (int i = 0; i < 2 * kBlocks && kVectors; ++i) {
            const unsigned row = first_row() + i / 2 * kBlockRows +
                                 row_of(tw::lane_index(), i % 2 * kSecondRowValue);
            rows[i / 2][i % 2] = row_input(min(row, row_end() - 1), tile);
        }
#pragma unroll
        for (int i = 0; i < kPieces; ++i) {
            if (!has_piece(i)) break;
            const int block = i % kBlocks, first_value = i / kBlocks * kPieceValues;
            const unsigned column = first_column() + i / kBlocks * kPieceColumns;
            if (kVectors && block == 0) {
                if (!kLoadsVectorsEarly && !kLoadsVectorsAhead)
                    load_columns(next_columns, i / kBlocks);
                columns.decode(p_.hook,
                               kLoadsVectorsEarly ? early_columns_[i / kBlocks] : next_columns);
                if (kLoadsVectorsAhead && i + kBlocks < kPieces)
                    load_columns(next_columns, i / kBlocks + 1);
            }
            const bool holds = !kAddend && i >= kFirstHeld;
            const unsigned at = i >= kBuffers && uses_spares ? spare(i) : buffer(i);
            if (adds && i > 0 && (i <= kBuffers || !uses_spares)) wait_for_addend(i);
#pragma unroll
            for (int index = 0; index < runs_in(i); ++index) {
                Run run{};
                if (adds) run.read(at, index);
                if constexpr (kVectors) {
                    apply<kReads>(run, index * Run::kValues, &sums[block][first_value], rows[block],
                                  columns, column);
                } else {
                    scale(run, &sums[block][first_value + index * Run::kValues]);
                }
                if (holds) {
                    held_[holds ? i - kFirstHeld : 0][index] = run;
                    continue;
                }
                if (!adds && index == 0) claim_buffer(i);
                run.write(at, index);
            }
            if (!holds) send(i, at, kMayHalve ? clips_ : adds ? clips(tile) : 0);
            if (adds && !uses_spares && i >= kRefillLag && has_piece(i - kRefillLag + kBuffers))
                refill(i - kRefillLag + kBuffers);
        }
        holding_ = !kAddend;
    }

    __device__ __forceinline__ void load_columns(PieceVectors& columns, int piece_column) const {
        columns.load(p_.hook, first_column() + piece_column * kPieceColumns, column_end() - 1);
    }

    __device__ __forceinline__ Input row_input(unsigned row, const Tile& tile) const {
        Input in = tw::scalar_input<Accumulator>(p_.hook);
        LeftSide::index(in) = row;
        in.batch = kGrouped ? 0 : tile.batch;
#pragma unroll
        for (int i = 0; i < LeftSide::kVectors; ++i)
            LeftSide::element(in, i) = tw::load_element(LeftSide::vector(p_.hook, i), row);
        return in;
    }

    // Replaces the addend in `run`, which starts at a piece's value `first`, by the hook's results.
    template <Reads kReads>
    static __device__ __forceinline__ void apply(Run& run, int first, const Accumulator* sums,
                                                 const Input (&rows)[2],
                                                 const PieceVectors& columns,
                                                 unsigned first_column) {
#pragma unroll
        for (int quad = first; quad < first + Run::kValues; quad += kQuad) {
            float per_column[2][2];
#pragma unroll
            for (int i = 0; i < 2 * RightSide::kVectors; ++i) {
                const bool is_absent =
                    kAffine && kReads < Reads::kScales && i / 2 == RightSide::kScales;
                per_column[i / 2][i % 2] = is_absent ? 1 : columns.get(i / 2, quad + i % 2);
            }
            Accumulator results[kQuad];
#pragma unroll
            for (int value = quad; value < quad + kQuad; ++value) {
                Input in = rows[half_of(value)];
                RightSide::index(in) = first_column + column_of(tw::lane_index(), value);
                in.accumulator = sums[value];
                if (kUsesSecond) in.second = sums[value + kValues - kOutputValues];
#pragma unroll
                for (int i = 0; i < RightSide::kVectors; ++i)
                    RightSide::element(in, i) = per_column[i][value % 2];
                if (kReads >= Reads::kAddend) in.matrix = run.get(value - first);
                if (kAffine && kReads < Reads::kScales) in.per_row[0] = in.per_column[1] = 1;
                results[value - quad] = epilogue(in);
            }
            run.set_pair(quad - first, results[0], results[1]);
            run.set_pair(quad - first + 2, results[2], results[3]);
        }
    }

    __device__ __forceinline__ void scale(Run& run, const Accumulator* sums) const {
        const Accumulator alpha = tw::scalar_input<Accumulator>(p_.hook).scalar[0];
#pragma unroll
        for (int i = 0; i < Run::kValues; i += 2)
            run.set_pair(i, alpha * sums[i], alpha * sums[i + 1]);
    }

    // All blocks reach their epilogues together, and memory takes a while to absorb that. So the
    // last pieces wait in registers until the next tile's wgmmas are running.
    __device__ __forceinline__ void send_held() {
        if (kHeldPieces == 0 || !holding_) return;
        holding_ = false;
#pragma unroll
        for (int i = kFirstHeld; i < kPieces; ++i) {
            claim_buffer(i);
#pragma unroll
            for (int run = 0; run < runs_in(i); ++run)
                held_[i - kFirstHeld][run].write(buffer(i), run);
            send(i, buffer(i), kMayHalve ? clips_ : 0);
        }
    }

    __device__ __forceinline__ unsigned width() const {
        return kNarrowest < kWidest ? p_.target.width : kWidest;
    }
    __device__ __forceinline__ bool reaches(unsigned column) const {
        return column < kNarrowest || (column < kWidest && column < width());
    }
    __device__ __forceinline__ bool has_piece(int piece) const {
        return reaches(piece / kBlocks * kPieceColumns);
    }
    static constexpr __device__ int runs_in(int piece) {
        const int runs = (kOutputValues - piece / kBlocks * kPieceValues) / Run::kValues;
        return runs < Run::kInPiece ? runs : Run::kInPiece;
    }

    __device__ __forceinline__ bool has_addend() const {
        return kUsesMatrix && !kPhased && p_.target.addend;
    }
    __device__ __forceinline__ unsigned buffer(int piece) const {
        return Smem::Staging::at(warp_ * kBuffers + piece % kBuffers);
    }
    __device__ __forceinline__ unsigned spare(int piece) const {
        return Smem::Spare::at(warp_ * kSpareBuffers + piece - kBuffers);
    }
    __device__ __forceinline__ unsigned barrier(int piece) const {
        return Smem::AddendFull::at(warp_ * kBuffers + piece % kBuffers);
    }

    __device__ __forceinline__ void find(const Tile& tile) {
        origin_ = moved(locate(p_.target.placement, tile), warp_row_, 0);
        if (kRaggedRows) row_end_ = tile.row_end;
        if (kMayHalve) clips_ = clips(tile);
    }

    // Rows and columns are those of the accumulators: the left side and the right.
    __device__ __forceinline__ unsigned first_row() const {
        return origin_.at[LeftSide::kDimension];
    }
    __device__ __forceinline__ unsigned first_column() const {
        return origin_.at[RightSide::kDimension];
    }
    __device__ __forceinline__ unsigned row_end() const {
        return kRaggedRows ? row_end_ : p_.target.lengths.data[LeftSide::kDimension];
    }
    __device__ __forceinline__ unsigned column_end() const {
        return p_.target.lengths.data[RightSide::kDimension];
    }

    __device__ __forceinline__ unsigned last_start(int dimension) const {
        return p_.target.placement.axes.data[dimension].limit;
    }

    // A last tile that steps back shares elements with the one before. Where the two might store
    // different values there, the other tiles stop where the last starts: in dimension 0 if bit 0
    // of this is set, and in dimension 1 if bit 1 is.
    __device__ __forceinline__ unsigned clips(const Tile& tile) const {
        const Axis* axes = p_.target.placement.axes.data;
        return p_.target.clips & ((advance_of(axes[0], tile) < last_start(0)) |
                                  (advance_of(axes[1], tile) < last_start(1)) << 1);
    }

    __device__ __forceinline__ const tw::TensorMap& output_map(unsigned clips) const {
        return p_.maps.data[clips == 0 ? kOutputMap : kLeftMap + clips];
    }

    __device__ __forceinline__ void prefetch_maps(unsigned clips) const {
        if ((kStoresRows && p_.target.tma_columns == 0) || !tw::elect_one()) return;
        tw::prefetch_map(output_map(clips));
        if (width() % kPieceColumns != 0) tw::prefetch_map(output_map(clips + kLastPiece));
    }

    // A tile may span several dimensions on each side, in powers of two.
    __device__ __forceinline__ Coordinates moved(Coordinates from, unsigned rows,
                                                 unsigned columns) const {
#pragma unroll
        for (int d = 0; d < kMapRank; ++d) {
            const TileBits& bits = p_.target.bits.data[d];
            from.at[d] += (rows << 16 | columns) >> bits.shift & bits.mask;
        }
        return from;
    }

    __device__ __forceinline__ Coordinates place(int piece) const {
        return moved(origin_, piece % kBlocks * kBlockRows, piece / kBlocks * kPieceColumns);
    }

    // Every piece commits one group, so a buffer's last store is a fixed number of groups back.
    __device__ __forceinline__ void claim_buffer(int piece) const {
        if (piece > 0 && piece < kBuffers) return;
        if (tw::elect_one())
            piece == 0 ? tw::wait_stores_read() : tw::wait_stores_read<kBuffers - 1>();
        __syncwarp();
    }

    __device__ __forceinline__ void send(int piece, unsigned from, unsigned clips) const {
        const Coordinates at = place(piece);
        const bool by_threads = (kStoresRows && at.at[0] + kPieceColumns > p_.target.tma_columns) ||
                                (kRaggedRows && at.at[1] + kWarpRows > row_end());
        if (!by_threads) tw::fence_async_proxy();
        __syncwarp();
        if (by_threads) store_rows(from, at, clips);
        if (!reaches((piece / kBlocks + 1) * kPieceColumns - 1)) clips += kLastPiece;
        if (tw::elect_one()) {
            if (!by_threads) tw::store_box(output_map(clips), at, from, p_.target.cache_policy);
            tw::commit_stores();
        }
    }

    // For rows that TMA cannot address, or that end before their map's do.
    __device__ __forceinline__ void store_rows(unsigned buffer, const Coordinates& at,
                                               unsigned clips) const {
        constexpr int kTurns = (kPieceColumns + tw::kWarpThreads - 1) / tw::kWarpThreads,
                      kBatch = kSumRegisters < 128 ? 16 : 8;
        const Target& target = p_.target;
        const unsigned lane = tw::lane_index();
        Output* row =
            reinterpret_cast<Output*>(target.output) + offset_of(at, target.output_strides) + lane;
        const int rows = min(int{kWarpRows}, int(clips & 2 ? last_start(1) : row_end()) - at.at[1]);
        const int columns = min(int{kPieceColumns},
                                int(clips & 1 ? last_start(0) : target.lengths.data[0]) - at.at[0]);
#pragma unroll 1
        for (int first = 0; first < rows; first += kBatch) {
            // The compiler would not move a read of shared memory ahead of a store.
            Output elements[kBatch][kTurns];
#pragma unroll
            for (int i = 0; i < kBatch * kTurns; ++i) {
                const unsigned column = (i % kTurns * tw::kWarpThreads + lane) % kPieceColumns;
                elements[i / kTurns][i % kTurns] = tw::shared_pointer<Output>(
                    buffer)[Staging::offset(first, 0) + Staging::offset(i / kTurns, column)];
            }
#pragma unroll
            for (int r = 0; r < kBatch; ++r, row += target.output_strides.data[1]) {
#pragma unroll
                for (int turn = 0; turn < kTurns; ++turn) {
                    if (first + r < rows && int(turn * tw::kWarpThreads + lane) < columns)
                        row[turn * tw::kWarpThreads] = elements[r][turn];
                }
            }
        }
        if (has_addend()) tw::fence_async_proxy();
        __syncwarp();
    }

    __device__ __forceinline__ void load_addend(int piece) const {
        tw::mbarrier_arrive_expecting(barrier(piece), Smem::Staging::bytes);
        tw::load_box(buffer(piece), p_.maps.data[kAddendMap], place(piece), barrier(piece));
    }

    // Once the first piece has landed, as these count on its barrier.
    __device__ __forceinline__ void load_rest_of_addend(const Smem::Ring& ring) const {
        ring.wait_finished();
        __syncwarp();
        if (!tw::elect_one()) return;
        const int pieces = kBlocks * ((width() + kPieceColumns - 1) / kPieceColumns);
        tw::mbarrier_arrive_expecting(barrier(0), (pieces - kBuffers) * Smem::Staging::bytes);
#pragma unroll 1
        for (int piece = kBuffers; piece < pieces; ++piece)
            tw::load_box(spare(piece), p_.maps.data[kAddendMap], place(piece), barrier(0));
    }

    __device__ __forceinline__ void refill(int piece) const {
        if (!tw::elect_one()) return;
        tw::wait_stores_read<kRefillLag>();
        load_addend(piece);
    }

    __device__ __forceinline__ void wait_for_addend(int index) {
        tw::mbarrier_wait(barrier(index), addend_parities_ >> index % kBuffers & 1);
        addend_parities_ ^= 1 << index % kBuffers;
    }

    const HopperParams& p_;
    unsigned warp_, warp_row_, addend_parities_ = 0;
    // Of the warp's first piece.
    Coordinates origin_;
    unsigned row_end_, clips_;
    PieceVectors early_columns_[kPiecesAcross];
    bool holding_ = false;
    Run held_[kHeldPieces > 0 ? kHeldPieces : 1][Run::kInPiece];
};
