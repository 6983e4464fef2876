import Netproof.Soundness.Exact
import Netproof.Soundness.Float32
/-!
Theorems about neural networks, by a checker that is proved sound once.

* `Statement` says what a claim means. It is the only part that a reader has to trust.
* `Checker` confirms proofs about integers, fast enough for the kernel.
* `Rounding` bounds the errors of `Float32`, from core's model of it.
* `Soundness` joins them, in `Setup.holdsExactly` and `Setup.holdsInFloat32`.
-/
