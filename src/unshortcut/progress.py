"""Progress bars on standard error."""

import sys

from tqdm import tqdm


def create_progress_bar(description: str, total: int, unit: str) -> tqdm:
    """Return a bar that appears after two seconds, and is rarely redrawn in a log file."""
    interval = 0.5 if sys.stderr.isatty() else 20
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        delay=max(interval, 2),
        mininterval=interval,
        maxinterval=2 * interval,
        smoothing=0.05,
        leave=False,
    )
