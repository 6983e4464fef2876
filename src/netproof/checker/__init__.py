"""**Trusted.** The definition of `holds` and `violated`, which `door.py` alone gives out.

Read it beside docs/certificates.md and docs/floating-point.md, in the order door, certificates,
claim, cell, rule, rows, exact, walk, lanes. Those are plain NumPy and exact rationals; `fast/`
checks the same steps in compiled code. The minimum of each activation is in `model/curve.py`, and
the products of each map in `model/maps.py` and `model/convolution.py`.
"""
