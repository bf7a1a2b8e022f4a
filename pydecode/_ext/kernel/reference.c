/* The kernel in plain C, a row at a time. The tests hold every other version to it. */

#include <string.h>

#include "cpu.h"

#define PIXEL_FUNCTION static inline
#define ONE_PIXEL
#include "pixel.h"

void convert_in_plain_c(const kernel_job *job, void *scratch)
{
    const int length = job->across[0].length;
    int (*const sums)[3] = scratch;
    short *const columns = (short *)(sums + length);
    for (int row = 0; row < job->down[0].length; row++) {
        memset(sums, 0, length * sizeof *sums);
        for (int plane = 0; plane < job->components; plane++) {
            const kernel_filter *across = &job->across[plane > 0];
            for (int column = across->start; column < across->stop; column++)
                columns[column - across->start] = sum_down(job, plane, column, row);
            for (int x = 0; x < length; x++) {
                const int *entry = entry_of(across, x);
                const short *weights = (const short *)(entry + 1);
                for (int i = 0; i < across->taps; i++)
                    sums[x][plane] += weights[i] * columns[entry[0] - across->start + i];
            }
        }
        for (int x = 0; x < length; x++)
            write_pixel(job, x, row, sums[x]);
    }
}
