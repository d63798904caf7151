// The epilogue of wide tiles. Each team passes its pieces through staging buffers of its own to
// TMA, so it waits for no other team. The addend arrives through the same buffers.
#pragma once

#include <tilewright/mbarrier.cuh>

#include "results.cuh"

// Piece i is in block i % kOutputBlocks, at column i / kOutputBlocks * kPieceColumns.
constexpr int kPiecesAcross = (kWidest + kPieceColumns - 1) / kPieceColumns,
              kPieces = kOutputBlocks * kPiecesAcross;
constexpr int kFirstHeld = kPieces - kHeldPieces;
// Where a tile's column vectors fit in registers beside its sums and the epilogue's own.
constexpr int kEpilogueRegisters = 52 + 20 * kOutputBlocks;
constexpr int kVectorRegisters = 2 * kPiecesAcross * RightSide::kVectors;
constexpr bool kLoadsVectorsEarly =
    kVectorRegisters > 0 &&
    kSumRegisters + kVectorRegisters + kEpilogueRegisters <= Registers::consumer;
// Else they are loaded a piece ahead, unless ping-pong hides their latency.
constexpr bool kLoadsVectorsAhead = !kLoadsVectorsEarly && !kPingPong;
// Large tiles in ping-pong have no registers to keep their place in, and time to spare for it.
constexpr bool kFindsLate = kPingPong && kSumRegisters >= 128;
constexpr int kTeams = kConsumerWarps / kTeamWarps, kBuffers = Smem::Staging::count / kTeams;
// A buffer is refilled with addend this many pieces after its store, which has then left it.
constexpr int kRefillLag = kBuffers / 4;
// A block's last tile needs no refills: the rest of its addend lands where the stages were.
// Their addresses would spill beside the most sums.
constexpr int kSpareBuffers = kHasSpareRegisters ? Smem::Spare::count / kTeams : 0;
// Without an addend it waits for no buffer: pieces go out through the rows of the left stages that
// only their own warpgroup read. Where all can, the launch may have laid stages over the buffers.
constexpr unsigned kStageRowBytes = 128;
constexpr int kFirstInStage = kLastTileSkipsBuffers ? 0 : kBuffers;

class Store {
public:
    // Before `publish_mbarriers`.
    __device__ __forceinline__ Store(const HopperParams& p, unsigned warp, unsigned warp_row)
        : p_(p), warp_(warp), team_row_(warp_row - row_in_team()) {
        if (!leads()) return;
#pragma unroll
        for (int i = 0; i < kBuffers && has_addend(p_); ++i) tw::mbarrier_init(barrier(i), 1);
    }

    // How many of its steps `prepare` should wait. Blocks share their reads only while they keep in
    // step, which fetching an addend upsets, so that comes late. Large tiles do it at different
    // times, as their stages would queue behind all their addends at once.
    __device__ __forceinline__ unsigned delay(unsigned steps) const {
        constexpr unsigned kGoldenRatio = 0x9E3779B9, kLargeTile = 128 * 176;
        if (!has_addend(p_)) return 0;
        const bool is_large = kTileRows * width_of(p_) >= kLargeTile;
        const unsigned left = min(steps, is_large ? 64 : 32);
        const unsigned consumer = (blockIdx.x * kConsumerWarps + warp_) / tw::kWarpgroupWarps;
        return steps - left + (is_large ? __umulhi(consumer * kGoldenRatio, left - left / 4) : 0);
    }

    // Runs once for each tile, before its sums are complete: sends what was held of the last tile,
    // finds this one, and fetches its addend.
    __device__ __forceinline__ void prepare(const Tile& tile) {
        send_held();
        if (!kFindsLate || reads_operands()) find(tile);
        if (reads_operands()) fetch_vectors();
        if (!has_addend(p_) || !tile.live || !leads()) return;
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
        if (kFindsLate) find(tile);
        // In ping-pong, the other consumer may still read a stage that this tile did not use.
        uses_stages_ = is_last && (!kPingPong || p_.steps >= ring.stages);
        // Apart, so that a product spends nothing on what it does not have.
        const bool uses_spares =
            kSpareBuffers > 0 && has_addend(p_) && is_last && has_piece(kBuffers);
        if (has_addend(p_)) wait_for_addend(0);
        if (uses_spares) load_rest_of_addend(ring);
        if (has_scales(p_.hook)) {
            store<Reads::kScales>(tile, sums, uses_spares);
        } else if (has_addend(p_)) {
            store<Reads::kAddend>(tile, sums, uses_spares);
        } else if (kServesLinear && !reads_vectors(p_.hook)) {
            store<Reads::kSums>(tile, sums);
        } else {
            store<Reads::kVectors>(tile, sums);
        }
    }

    __device__ __forceinline__ void finish() {
        send_held();
        if (leads()) tw::wait_stores_read();
    }

private:
    __device__ __forceinline__ unsigned team() const { return warp_ / kTeamWarps; }
    __device__ __forceinline__ unsigned row_in_team() const {
        return warp_ % kTeamWarps * kWarpRows;
    }
    // One thread of a team talks to TMA.
    __device__ __forceinline__ bool leads() const {
        return warp_ % kTeamWarps == 0 && tw::elect_one();
    }
    __device__ __forceinline__ void sync_team() const {
        __syncwarp();
        if (kTeamWarps > 1) tw::named_barrier_sync(kTeamBarrier + team(), kTeamThreads);
    }

    __device__ __forceinline__ bool reads_operands() const {
        return reads_vectors(p_.hook) || has_addend(p_);
    }

    __device__ __forceinline__ void fetch_vectors() {
        const unsigned lane = tw::lane_index();
        const unsigned row =
            first_row() + lane % kOutputBlocks * kBlockRows + lane / kOutputBlocks % kWarpRows;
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
        const bool adds = kReads == Reads::kScales ? has_addend(p_) : kAddend;
        // Scales beside the most sums leave no register for the stages' address.
        if (adds || (kReads == Reads::kScales && !kHasSpareRegisters)) uses_stages_ = false;
        PieceVectors columns, next_columns;
        if (kVectors && kLoadsVectorsAhead) load_columns(next_columns, 0);
        Input rows[kOutputBlocks][2];
#pragma unroll
        for (int i = 0; i < 2 * kOutputBlocks && kVectors; ++i) {
            const unsigned row = first_row() + i / 2 * kBlockRows +
                                 row_of(tw::lane_index(), i % 2 * kSecondRowValue);
            rows[i / 2][i % 2] = row_input(p_.hook, min(row, row_end() - 1), tile);
        }
#pragma unroll
        for (int i = 0; i < kPieces; ++i) {
            if (!has_piece(i)) break;
            const int block = i % kOutputBlocks, first_value = i / kOutputBlocks * kPieceValues;
            const unsigned column = first_column() + i / kOutputBlocks * kPieceColumns;
            if (kVectors && block == 0) {
                if (!kLoadsVectorsEarly && !kLoadsVectorsAhead)
                    load_columns(next_columns, i / kOutputBlocks);
                columns.decode(
                    p_.hook, kLoadsVectorsEarly ? early_columns_[i / kOutputBlocks] : next_columns);
                if (kLoadsVectorsAhead && i + kOutputBlocks < kPieces)
                    load_columns(next_columns, i / kOutputBlocks + 1);
            }
            const bool holds = !kAddend && i >= kFirstHeld;
            const unsigned at = i >= kBuffers && uses_spares ? spare(i) : way_out(i);
            if (adds && i > 0 && (i <= kBuffers || !uses_spares)) wait_for_addend(i);
#pragma unroll
            for (int index = 0; index < runs_in(i); ++index) {
                Run run{};
                if (adds) run.read(at, index);
                apply<kReads>(p_.hook, run, index * Run::kValues, &sums[block][first_value],
                              rows[block], columns, column);
                if (holds) {
                    held_[holds ? i - kFirstHeld : 0][index] = run;
                    continue;
                }
                if (!adds && index == 0) claim_buffer(i);
                run.write(at, index);
            }
            if (!holds) send(i, at);
            if (adds && !uses_spares && i >= kRefillLag && has_piece(i - kRefillLag + kBuffers))
                refill(i - kRefillLag + kBuffers);
        }
        holding_ = !kAddend;
    }

    __device__ __forceinline__ void load_columns(PieceVectors& columns, int piece_column) const {
        columns.load(p_.hook, first_column() + piece_column * kPieceColumns, column_end() - 1);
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
                held_[i - kFirstHeld][run].write(way_out(i), run);
            send(i, way_out(i));
        }
    }

    __device__ __forceinline__ bool reaches(unsigned column) const {
        return column < kNarrowest || (column < kWidest && column < width_of(p_));
    }
    __device__ __forceinline__ bool has_piece(int piece) const {
        return reaches(piece / kOutputBlocks * kPieceColumns);
    }
    static constexpr __device__ int runs_in(int piece) {
        return runs_in_column(piece / kOutputBlocks);
    }

    __device__ __forceinline__ unsigned buffer(int piece) const {
        return Smem::Staging::at(team() * kBuffers + piece % kBuffers);
    }
    __device__ __forceinline__ bool is_in_stage(int piece) const {
        return piece >= kFirstInStage && piece < kFirstInStage + kStagePieces && uses_stages_;
    }
    __device__ __forceinline__ unsigned way_out(int piece) const {
        if (!is_in_stage(piece)) return buffer(piece);
        const int stage = (piece - kFirstInStage) / kOutputBlocks, block = piece % kOutputBlocks;
        return Smem::Left::at(stage) + (team_row_ + block * kBlockRows) * kStageRowBytes;
    }
    __device__ __forceinline__ unsigned spare(int piece) const {
        return Smem::Spare::at(team() * kSpareBuffers + piece - kBuffers);
    }
    __device__ __forceinline__ unsigned barrier(int piece) const {
        return Smem::AddendFull::at(team() * kBuffers + piece % kBuffers);
    }

    __device__ __forceinline__ void find(const Tile& tile) {
        const Coordinates corner = locate(p_.target, tile);
        origin_ = moved(corner, team_row_, 0);
        clips_ = p_.target.clips &
                 ((corner.at[0] < last_start(0)) | (corner.at[1] < last_start(1)) << 1);
        if (kRaggedRows) row_end_ = tile.row_end;
    }

    // Rows and columns are those of the accumulators: the left side and the right.
    __device__ __forceinline__ unsigned first_row() const {
        return origin_.at[LeftSide::kDimension] + row_in_team();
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
        return p_.target.placement.ramps.data[dimension].limit;
    }

    __device__ __forceinline__ const tw::TensorMap& output_map(unsigned number) const {
        return p_.maps.data[number == 0 ? kOutputMap : kLeftMap + number];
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
        return moved(origin_, piece % kOutputBlocks * kBlockRows,
                     piece / kOutputBlocks * kPieceColumns);
    }

    // Every piece commits one group, so a buffer's last store is a fixed number of groups back.
    __device__ __forceinline__ void claim_buffer(int piece) const {
        if ((piece > 0 && piece < kBuffers) || is_in_stage(piece)) return;
        if (leads()) piece == 0 ? tw::wait_stores_read() : tw::wait_stores_read<kBuffers - 1>();
        sync_team();
    }

    __device__ __forceinline__ void send(int piece, unsigned from) const {
        const Coordinates at = place(piece);
        const bool by_threads = kRaggedRows && (at.at[0] + kPieceColumns > p_.target.tma_columns ||
                                                at.at[1] + kWarpRows > row_end());
        if (!by_threads) tw::fence_async_proxy();
        sync_team();
        if (by_threads) store_rows(from, at);
        const bool is_whole = reaches((piece / kOutputBlocks + 1) * kPieceColumns - 1);
        if (leads()) {
            if (!by_threads)
                tw::store_box(output_map(clips_ + (is_whole ? 0 : kLastPiece)), at, from,
                              p_.target.cache_policy);
            tw::commit_stores();
        }
    }

    // For rows that end before their map's do, and such a tile's that TMA cannot address.
    __device__ __forceinline__ void store_rows(unsigned buffer, const Coordinates& at) const {
        constexpr int kTurns = (kPieceColumns + tw::kWarpThreads - 1) / tw::kWarpThreads,
                      kBatch = kSumRegisters < 128 ? 16 : 8;
        const Target& target = p_.target;
        const unsigned lane = tw::lane_index();
        Output* row =
            reinterpret_cast<Output*>(target.output) + offset_of(at, target.output_strides) + lane;
        const int rows =
            min(int{kWarpRows}, int(clips_ & 2 ? last_start(1) : row_end()) - at.at[1]);
        const int columns =
            min(int{kPieceColumns},
                int(clips_ & 1 ? last_start(0) : target.lengths.data[0]) - at.at[0]);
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
        if (has_addend(p_)) tw::fence_async_proxy();
        __syncwarp();
    }

    __device__ __forceinline__ void load_addend(int piece) const {
        tw::mbarrier_arrive_expecting(barrier(piece), Smem::Staging::bytes);
        tw::load_box(buffer(piece), p_.maps.data[kAddendMap], place(piece), barrier(piece));
    }

    // Once the first piece has landed, as these count on its barrier.
    __device__ __forceinline__ void load_rest_of_addend(const Smem::Ring& ring) const {
        ring.wait_finished();
        sync_team();
        if (!leads()) return;
        const int pieces = kOutputBlocks * ((width_of(p_) + kPieceColumns - 1) / kPieceColumns);
        tw::mbarrier_arrive_expecting(barrier(0), (pieces - kBuffers) * Smem::Staging::bytes);
#pragma unroll 1
        for (int piece = kBuffers; piece < pieces; ++piece)
            tw::load_box(spare(piece), p_.maps.data[kAddendMap], place(piece), barrier(0));
    }

    __device__ __forceinline__ void refill(int piece) const {
        if (!leads()) return;
        tw::wait_stores_read<kRefillLag>();
        load_addend(piece);
    }

    __device__ __forceinline__ void wait_for_addend(int index) {
        tw::mbarrier_wait(barrier(index), addend_parities_ >> index % kBuffers & 1);
        addend_parities_ ^= 1 << index % kBuffers;
    }

    const HopperParams& p_;
    unsigned warp_, team_row_, addend_parities_ = 0;
    // Of the team's first piece.
    Coordinates origin_;
    unsigned row_end_;
    // A last tile that steps back shares elements with the one before. Where those are many, or the
    // two might store different values there, the other tiles stop where the last starts: in
    // dimension 0 if bit 0 of this is set, and in dimension 1 if bit 1 is.
    unsigned clips_;
    PieceVectors early_columns_[kPiecesAcross];
    bool holding_ = false, uses_stages_ = false;
    Run held_[kHeldPieces > 0 ? kHeldPieces : 1][Run::kInPiece];
};
