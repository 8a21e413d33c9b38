"""A run in a terminal: one view that is drawn again and again, and goes when the run ends."""

import math
from collections.abc import Iterator, Sequence

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from foldseal.cli.board import DONE, FAILED, RUNNING, WAITING, Board, RunningFit
from foldseal.cli.printing import duration

_BEGUN = "partly done"
_MARKS = {
    FAILED: ("✗", "x", "bold red"),
    RUNNING: ("◐", "*", "bold yellow"),
    _BEGUN: ("○", "o", "green"),
    DONE: ("●", "#", "green"),
    WAITING: ("·", ".", "dim"),
}
"""For each state of a cell: its mark, that in ASCII, and its style."""

_MOST_FITS = 8
_WIDEST_NAME = 24
_WIDTH_FOR_LOSSES, _WIDTH_FOR_BARS = 56, 84
_BAR_AND_TIME = 30


class LiveView:
    def __init__(self, board: Board) -> None:
        self._live = Live(Picture(board), console=Console(stderr=True), refresh_per_second=4, transient=True)
        self._live.start()
        self._live.console.show_cursor()  # or Ctrl-Z would leave the shell without one

    def ended(self, name: str) -> None:
        """The next drawing shows it."""

    def stop(self) -> None:
        self._live.stop()


class Picture:
    """Of the board as it is whenever this is drawn."""

    def __init__(self, board: Board) -> None:
        self._board = board

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self._headline()
        yield Text()
        yield from _grid(self._board, options)
        if fits := list(self._board.running_fits()):
            yield Text()
            yield _fits(fits[:_MOST_FITS], options.max_width)
            if more := len(fits[_MOST_FITS:]):
                yield Text(f"and {more:,} more", "dim")

    def _headline(self) -> Text:
        board = self._board
        return Text.assemble(
            (board.study, "bold"),
            f"  {board.headline()}  ",
            (", ".join(board.running_stages()), "dim"),
            no_wrap=True,
            overflow="ellipsis",
        )


def _grid(board: Board, options: ConsoleOptions) -> Iterator[Text]:
    """A row for each arm. Where the folds are too many for the width, a mark stands for several."""
    cells: dict[str, dict[str, set[str]]] = {}
    for name, job_id in board.jobs.items():
        if job_id.arm and job_id.view:
            cells.setdefault(job_id.arm, {}).setdefault(job_id.view, set()).add(board.states[name])
    views = list(dict.fromkeys(job_id.view for job_id in board.jobs.values() if job_id.view))
    indent = min(max(map(len, ["fold", *cells])), _WIDEST_NAME, options.max_width // 3)
    room = max(options.max_width - indent - 2, 1)
    labels = [view.replace("fold-", "") for view in views]
    width = max(map(len, labels), default=0) + 1
    if width * len(views) <= room:
        together, heading = 1, "".join(label.ljust(width) for label in labels)
    else:
        together, width = math.ceil(len(views) / room), 1
        heading = f"{labels[0]} to {labels[-1]}" + (f", {together} to a mark" if together > 1 else "")
    yield Text(f"{'fold':{indent}}  {heading}", "dim", no_wrap=True, overflow="ellipsis")
    for arm, by_view in cells.items():
        row = Text(arm, no_wrap=True)
        row.truncate(indent, overflow="ellipsis", pad=True)
        row.append("  ")
        for start in range(0, len(views), together):
            states = set().union(*(by_view.get(view, ()) for view in views[start : start + together]))
            states |= {_BEGUN} if {DONE, WAITING} <= states else set()
            mark, plain, style = next((_MARKS[state] for state in _MARKS if state in states), (" ", " ", ""))
            row.append((plain if options.ascii_only else mark).ljust(width), style)
        yield row
    legend = (f"{_MARKS[state][options.ascii_only]} {state}" for state in (RUNNING, _BEGUN, DONE, FAILED))
    yield Text("  ".join(legend), "dim", no_wrap=True, overflow="ellipsis")


def _fits(fits: Sequence[RunningFit], width: int) -> Table:
    """Where room is short, the bar and the time go first, then the loss, then the end of the arm."""
    rows = []
    for _, place, progress in fits:
        if progress is None:
            rows.append([place, "starting"])
            continue
        epoch = f"epoch {progress.epoch:,} of {progress.most_epochs:,}"
        loss = "" if progress.loss_ema is None else f"loss {progress.loss_ema:.4g}"
        rows.append([place, epoch, *([loss] if width >= _WIDTH_FOR_LOSSES else [])])
    has_bars = width >= _WIDTH_FOR_BARS
    room = width - max(len("  ".join(["", *row])) for row in rows) - (_BAR_AND_TIME if has_bars else 0)
    table = Table.grid(*(Column(no_wrap=True) for _ in range(2)), padding=(0, 2))
    for (arm, _, progress), (place, *figures) in zip(fits, rows, strict=True):
        name = Text(arm)
        name.truncate(max(min(room, _WIDEST_NAME), 1), overflow="ellipsis")
        cells: list[RenderableType] = [name + f" {place}", *map(Text, figures)]
        if progress and has_bars:
            cells.insert(1, ProgressBar(progress.most_epochs, progress.epoch, width=12))
            cells.append(Text(f"at most {duration(math.ceil(progress.most_seconds_left))}", "dim"))
        table.add_row(*cells)
    return table
