// The copy of long rows at any alignment. Each thread reads the two aligned chunks of the source
// that cover one of the destination, and shifts them together. It has no table and no barrier.
#pragma once

#include "direct.cuh"

// The chunk at this aligned offset, cut at the end of the source's buffer.
__device__ __forceinline__ uint4 load_chunk(const RowParams& p, i64 offset) {
    const u8* src = p.chunks.src + offset;
    if (offset + 16 <= p.chunks.src_end) return *reinterpret_cast<const uint4*>(src);
    return load_cut_chunk(src, p.chunks.src_end - offset);
}

// A chunk of the destination, of which the bytes from `begin` to `end` are in a row.
struct Chunk {
    u8* dst;
    int begin, end;
    // Its bytes start `shift` into these.
    uint4 low, high;
    int shift;

    __device__ void load(const RowParams& p, const Places& at, int unit) {
        // A row's chunks count from a sector's edge, so that no two warps share a sector.
        const i64 along = at.first[unit] * 16, lead = (at.dst[unit] - along) & 31;
        const i64 src = at.src[unit] - lead;
        dst = p.chunks.dst + (at.dst[unit] - lead);
        begin = max(lead - along, i64{0});
        end = at.exists[unit] ? min(p.row_bytes + lead - along, i64{16}) : 0;
        shift = src & 15;
        low = high = {};
        if (begin < end && shift + begin < 16) low = load_chunk(p, src - shift);
        if (begin < end && shift + end > 16) high = load_chunk(p, src - shift + 16);
    }

    __device__ void store() const {
        u32 words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        TW_EACH(i, 6) words[i] = shift & 8 ? words[i + 2] : words[i];
        TW_EACH(i, 5) words[i] = shift & 4 ? words[i + 1] : words[i];
        TW_EACH(i, 4) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * shift);
        if (end - begin == 16) {
            *reinterpret_cast<uint4*>(dst) = {words[0], words[1], words[2], words[3]};
        } else if (begin < end) {
            TW_EACH(i, 4) store_part(4 * i, words[i]);
        }
    }

    __device__ void store_part(int at, u32 word) const {
        const bool whole = begin <= at && at + 4 <= end;
        if (whole) *reinterpret_cast<u32*>(dst + at) = word;
        TW_EACH(i, 4) {
            if (!whole && begin <= at + i && at + i < end) dst[at + i] = word >> 8 * i;
        }
    }
};

__device__ __forceinline__ void copy_rows(const RowParams& p) {
    const Places at = locate(p.chunks);
    Chunk chunks[kUnits];
    TW_EACH(i, kUnits) chunks[i].load(p, at, i);
    TW_EACH(i, kUnits) chunks[i].store();
}
