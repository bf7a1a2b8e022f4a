// What the stand-in's parser reads of H.264 and HEVC itself. None of it is pydecode's code.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace standin {

using Bytes = std::vector<uint8_t>;

// Calls `visit` with the first byte and the end of the data, for each unit after a start code.
template <typename Visit>
void each_unit(const Bytes &data, size_t least_size, Visit visit)
{
    for (size_t at = 0; at + 3 + least_size <= data.size(); at++)
        if (!data[at] && !data[at + 1] && data[at + 2] == 1)
            visit(&data[at + 3], data.data() + data.size());
}

// What the units of a packet say of its first picture.
struct Units {
    int pictures = 0;
    bool entry = false, reference = false, rasl = false;

    Units(const Bytes &data, bool hevc)
    {
        each_unit(data, 2 + hevc, [&](const uint8_t *unit, const uint8_t *) {
            const int kind = hevc ? unit[0] >> 1 & 63 : unit[0] & 31;
            if (hevc ? kind > 31 : kind != 1 && kind != 5)
                return;
            if ((pictures += unit[1 + hevc] >> 7) > 1)
                return;
            entry |= hevc ? kind >= 16 : kind == 5;
            rasl |= hevc && (kind == 8 || kind == 9);
            // Only other leading pictures may refer to one, and skipping it spoils those.
            const bool leads = hevc && kind >= 6 && kind <= 9;
            reference |= hevc ? kind >= 16 || (kind & 1 && !leads) : unit[0] & 0x60;
        });
    }
};

struct Bits {
    Bytes data;
    size_t at = 0;

    Bits(const uint8_t *from, const uint8_t *end)
    {
        end = std::min(end, from + 600);
        for (int zeros = 0; from < end; zeros = *from++ ? 0 : zeros + 1)
            if (zeros < 2 || *from != 3)
                data.push_back(*from);
    }

    unsigned take(int count = 1)
    {
        unsigned value = 0;
        for (; count--; at++)
            value = value << 1 | (at / 8 < data.size() ? data[at / 8] >> (7 - at % 8) & 1 : 1);
        return value;
    }

    unsigned golomb(int skipped = 0)
    {
        while (skipped--)
            golomb();
        int zeros = 0;
        while (zeros < 31 && !take())
            zeros++;
        return (1u << zeros) - 1 + take(zeros);
    }
};

// The latest sequence parameter set of H.264, and whether the latest slice belongs to a field.
struct H264Headers {
    unsigned references = 1, frame_number_bits = 4;
    bool allows_fields = false, is_field = false;

    void read(const Bytes &data)
    {
        each_unit(data, 2, [&](const uint8_t *unit, const uint8_t *end) {
            const int kind = unit[0] & 31;
            if (kind == 7)
                read_sequence(Bits(unit + 1, end));
            if ((kind == 1 || kind == 5) && !(is_field = false) && allows_fields) {
                Bits bits(unit + 1, end);
                bits.golomb(2);
                bits.take(frame_number_bits);
                is_field = bits.take();
            }
        });
    }

    void read_sequence(Bits bits)
    {
        const unsigned profile = bits.take(24) >> 16;
        bits.golomb();
        if (profile >= 100 || profile == 44) {
            const bool full_chroma = bits.golomb() == 3;
            bits.take(full_chroma);
            bits.golomb(1);
            const int lists = bits.take(2) & 1 ? 8 + 4 * full_chroma : 0;
            for (int list = 0; list < lists; list++) {
                unsigned scale = 8;
                for (int left = bits.take() * (list < 6 ? 16 : 64); left && scale; left--) {
                    const unsigned code = bits.golomb();
                    scale = (scale + (code & 1 ? (code + 1) / 2 : -(code / 2))) & 255;
                }
            }
        }
        frame_number_bits = bits.golomb() % 13 + 4;
        const unsigned order_type = bits.golomb();
        if (order_type == 0)
            bits.golomb();
        if (order_type == 1 && (bits.take(), true))
            for (unsigned cycle = bits.golomb(2) & 255; cycle; cycle--)
                bits.golomb();
        references = std::clamp(bits.golomb(), 1u, 16u);
        bits.take();
        bits.golomb(1);
        allows_fields = !bits.take();
    }
};

}  // namespace standin
