"""The layout of the arrays that describe a room to the scorer. The target's box is cut into cells."""

import numpy as np

SIDE = 7
"""Cells along each side of the box."""

CELLS = (np.indices((SIDE,) * 3).reshape(3, -1).T + 0.5) / SIDE - 0.5
"""Their centres, from the box's own and in its sides."""

MOST_VIEWS = 8

STATE_ARRAYS = {"grid": (4, SIDE, SIDE, SIDE), "box": (3,), "views": (MOST_VIEWS, 3)}
"""The shape of each. Positions are in metres from the box's centre.

`grid` has bytes: whether a view has reached the cell, whether it holds a point of the target, and how far it
is from the nearest point of the target and of anything else. 255 is yes, or two radii of the box.
`box` has the sides of the box. `views` has the positions so far, latest first, and then zeros.
"""

CANDIDATE_ARRAYS = {"pose": (2, 3), "visible": (-(-(SIDE**3) // 8),)}
"""`pose` has its position and the way it looks.

`visible` has a bit for each cell, as `numpy.packbits` writes them: it is framed, and behind nothing seen.
"""
