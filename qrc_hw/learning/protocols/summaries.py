"""The statistics by which `Scales` pools the readings of one kind of window."""

import numpy as np

from qrc_hw.simd import Lanes, greatest, inlined, kernel, lanes_of, least, load, store, vectors

SUMMARIES = ("mean", "std", "low", "high", "share", "trend", "bend")
_TAIL = 10  # one reading in so many counts as low, and as many as high
_ROUNDING = 1e-9
_LANES = lanes_of(16)  # columns at once


def summaries(values: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """Each of SUMMARIES for each column of (n_windows, n_columns), whose rows are in time order.

    "low" and "high" are the means below the 10% and above the 90% quantile, which tell whether a
    pattern occurs anywhere, and "share" is that of the readings above the mean. "trend" and "bend"
    tell where it lies: they weigh early against late, and the ends against the middle. Quantiles
    are each signal's own, so nothing has to be fitted.

    Args:
        counts: the rows of each kind of window, if there are several. Each kind is pooled apart.
    """
    counts = np.array([len(values)]) if counts is None else counts
    return _summaries(np.ascontiguousarray(values, float), counts, _LANES).ravel()


@kernel
def _summaries(values: np.ndarray, counts: np.ndarray, lanes: Lanes) -> np.ndarray:
    n_columns, width = values.shape[1], len(lanes)
    out = np.empty((len(counts), len(SUMMARIES), n_columns))
    rows, sums = vectors(counts.max(), lanes), np.empty((len(SUMMARIES), width))
    first, cosines = 0, np.empty(0)
    for kind, count in enumerate(counts):
        if len(cosines) != count:
            cosines = np.empty(count)
            for row in range(count):
                cosines[row] = np.cos(np.pi * (row + 0.5) / count)
        for left in range(0, n_columns, width):
            live = min(width, n_columns - left)
            for row in range(count):
                own = values[first + row, left:]
                for lane in range(live):
                    rows[np.uint64(row * width + lane)] = own[lane]
            _summarise(rows, cosines, sums, lanes)
            for summary in range(len(SUMMARIES)):
                for lane in range(live):
                    out[kind, summary, left + lane] = sums[summary, lane]
        first += count
    return out


@inlined
def _summarise(rows: np.ndarray, cosines: np.ndarray, out: np.ndarray, lanes: Lanes) -> None:
    """Write the summaries of as many vectors as there are cosines. It leaves them sorted."""
    count, width, tail = len(cosines), len(lanes), max(1, len(cosines) // _TAIL)
    out[:] = 0.0
    mean, std, low, high, share, trend, bend = out
    for row in range(count):
        for lane in range(width):
            mean[lane] += rows[np.uint64(row * width + lane)]
    for lane in range(width):
        mean[lane] /= count
    for row, cosine in enumerate(cosines):
        for lane in range(width):
            deviation = rows[np.uint64(row * width + lane)] - mean[lane]
            std[lane] += deviation**2
            share[lane] += 1.0 if deviation > _ROUNDING else 0.0
            trend[lane] += cosine * deviation
            bend[lane] += (2 * cosine**2 - 1) * deviation
    _sort(rows, count, lanes)
    for row in range(tail):
        for lane in range(width):
            low[lane] += rows[row * width + lane]
            high[lane] += rows[(count - tail + row) * width + lane]
    for lane in range(width):
        std[lane] = np.sqrt(std[lane] / count)
        low[lane], high[lane] = low[lane] / tail, high[lane] / tail
        share[lane], trend[lane] = share[lane] / count, trend[lane] / count
        bend[lane] /= count


@inlined
def _sort(rows: np.ndarray, count: int, lanes: Lanes) -> None:
    """Sort each lane of so many vectors, by Batcher's merge exchange (Knuth's algorithm 5.2.2M).

    Its comparisons do not depend on the values, so that all lanes can share them.
    """
    highest_bit = 1
    while 2 * highest_bit < count:
        highest_bit *= 2
    run = highest_bit
    while run:
        offset, distance, bit = 0, run, highest_bit
        while distance:
            for start in range(offset, count - distance, 2 * run):
                for row in range(start, min(start + run, count - distance)):
                    x, y = load(rows, row, lanes), load(rows, row + distance, lanes)
                    store(rows, row, least(x, y))
                    store(rows, row + distance, greatest(x, y))
            offset, distance, bit = run, bit - run, bit // 2
        run //= 2
