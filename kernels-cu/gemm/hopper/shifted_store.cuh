// The epilogue of wide tiles whose output or addend TMA cannot address.
#pragma once

#include <tilewright/grid.cuh>

#include "results.cuh"
#include "row_writer.cuh"

class Store {
public:
    __device__ __forceinline__ Store(const HopperParams& p, unsigned warp, unsigned warp_row)
        : p_(p), warp_(warp), warp_row_(warp_row) {}
    __device__ __forceinline__ unsigned delay(unsigned) const { return 0; }
    __device__ __forceinline__ void finish() {}

    __device__ __forceinline__ void prepare(const Tile& tile) {
        // Ping-pong has no registers to keep the place in.
        if (!kPingPong || reads_operands()) find(tile);
        if (!reads_operands() || rows_ <= 0) return;
        const unsigned lane = tw::lane_index();
        LeftSide::prefetch(p_.hook, origin_.at[1] + min(lane, rows_ - 1));
        RightSide::prefetch(p_.hook,
                            origin_.at[0] + min(lane * kWidest / tw::kWarpThreads, columns_ - 1));
        if (!has_addend(p_)) return;
#pragma unroll 1
        for (int i = lane / kWarpRows; i < kOutputBlocks * (kPieces + 1); i += 2) {
            const int row = i % kOutputBlocks * kBlockRows + lane % kWarpRows;
            tw::prefetch_to_l2(addend(row, i / kOutputBlocks * kPieceColumns));
        }
    }

    __device__ __forceinline__ void store(const Tile& tile, const Sums& sums, const Smem::Ring&,
                                          bool) {
        if (kPingPong) find(tile);
        if (rows_ <= 0) return;
        // All results come first: they take half the registers of the sums.
        RowRuns runs[kOutputBlocks];
        if (has_addend(p_) || (kServesLinear ? reads_vectors(p_.hook) : has_scales(p_.hook))) {
            compute<Reads::kScales>(runs, tile, sums);
        } else {
            compute<kServesLinear || kLinear ? Reads::kSums : Reads::kVectors>(runs, tile, sums);
        }
        const auto& strides = p_.target.output_strides;
        Output* start = reinterpret_cast<Output*>(p_.target.output) + offset_of(origin_, strides);
        const RowWriter writer(Smem::Shifted::at(warp_), start, strides.data[1], columns_,
                               p_.target.cache_policy);
#pragma unroll
        for (int i = 0; i < 2 * kOutputBlocks; ++i) {
            const int row = i / 2 * kBlockRows + row_of(0, i % 2 * kSecondRowValue);
            if (row >= rows_) break;
            writer.write(runs[i / 2], i % 2, row, rows_ - row);
        }
    }

private:
    static constexpr int kPieces = (kWidest + kPieceColumns - 1) / kPieceColumns;
    static constexpr int kRunColumns = kPieceColumns / Run::kInPiece;

    __device__ __forceinline__ bool reads_operands() const {
        return reads_vectors(p_.hook) || has_addend(p_);
    }

    // A tile stops where the last one starts, which may have stepped back.
    __device__ __forceinline__ void find(const Tile& tile) {
        const Target& target = p_.target;
        origin_ = locate(target, tile);
        const auto left = [&](int d, unsigned end) {
            const unsigned last = target.placement.ramps.data[d].limit;
            return int(min(origin_.at[d] < last ? last : end, end)) - origin_.at[d];
        };
        columns_ = min(left(0, target.lengths.data[0]), int(target.width));
        rows_ = left(1, kRaggedRows ? tile.row_end : target.lengths.data[1]) - int(warp_row_);
        origin_.at[1] += warp_row_;
    }

    // From the warp's first element. What lies outside the tile reads the nearest element inside.
    __device__ __forceinline__ const Output* addend(int row, int column) const {
        const auto& strides = p_.target.addend_strides;
        return reinterpret_cast<const Output*>(p_.target.addend) + offset_of(origin_, strides) +
               min(row, rows_ - 1) * strides.data[1] + min(column, columns_ - 1);
    }

    template <Reads kReads>
    __device__ __forceinline__ void compute(RowRuns (&runs)[kOutputBlocks], const Tile& tile,
                                            const Sums& sums) const {
        const unsigned lane = tw::lane_index();
#pragma unroll
        for (int block = 0; block < kOutputBlocks; ++block) {
            Input rows[2];
#pragma unroll
            for (int half = 0; half < 2 && kReads > Reads::kSums; ++half) {
                const int row = block * kBlockRows + row_of(lane, half * kSecondRowValue);
                rows[half] = row_input(p_.hook, origin_.at[1] + min(row, rows_ - 1), tile);
            }
#pragma unroll
            for (int piece = 0; piece < kPieces; ++piece) {
                const int first = piece * kPieceValues;
                const unsigned column = origin_.at[0] + piece * kPieceColumns;
                Run* own = runs[block] + piece * Run::kInPiece;
                PieceVectors columns;
                if constexpr (kReads > Reads::kSums) {
                    columns.load(p_.hook, column, p_.target.lengths.data[0] - 1);
#pragma unroll
                    for (int i = 0; i < runs_in_column(piece); ++i) own[i] = {};
                    if (kReads >= Reads::kAddend && has_addend(p_) &&
                        piece * int{kPieceColumns} < columns_)
                        read(own, block, piece);
                    columns.decode(p_.hook, columns);
                }
#pragma unroll
                for (int i = 0; i < runs_in_column(piece); ++i)
                    apply<kReads>(p_.hook, own[i], i * Run::kValues, &sums[block][first], rows,
                                  columns, column);
            }
        }
    }

    // Reads a piece of the addend along its rows, and deals it out through the warp's buffer.
    __device__ __forceinline__ void read(Run* runs, int block, int piece) const {
        constexpr int kTurns = kPieceColumns / tw::kWarpThreads;
        const unsigned lane = tw::lane_index(), buffer = Smem::Shifted::at(warp_);
        Output elements[kWarpRows][kTurns];
#pragma unroll
        for (int i = 0; i < kWarpRows * kTurns; ++i) {
            const int column = piece * kPieceColumns + i % kTurns * tw::kWarpThreads + lane;
            elements[i / kTurns][i % kTurns] = *addend(block * kBlockRows + i / kTurns, column);
        }
#pragma unroll
        for (int i = 0; i < kWarpRows * kTurns; ++i) {
            const unsigned place = i / kTurns * kAddendPitch + i % kTurns * tw::kWarpThreads + lane;
            tw::shared_pointer<Output>(buffer)[place] = elements[i / kTurns][i % kTurns];
        }
        __syncwarp();
        const unsigned own = lane % kWarpRows * kAddendPitch + lane / kWarpRows * kRunColumns / 2;
#pragma unroll
        for (int i = 0; i < runs_in_column(piece); ++i)
            tw::ldmatrix<false>(runs[i].words, buffer + (own + i * kRunColumns) * sizeof(Output));
        __syncwarp();
    }

    const HopperParams& p_;
    unsigned warp_, warp_row_;
    // Of the warp's first element, and what lies from there to the ends of the tile.
    Coordinates origin_;
    int rows_, columns_;
};
