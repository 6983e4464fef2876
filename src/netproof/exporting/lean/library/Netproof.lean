import Netproof.Compiled.Confirm
import Netproof.Packed.Exact
import Netproof.Packed.Float32
/-!
Theorems about neural networks, by checkers that are proved sound once.

* `Statement` says what a claim means. It is the only part that a reader has to trust.
* `Rounding` bounds the errors of `Float32`, from core's model of it, and `Curves` encloses each activation.
* `Direct` takes every step of a certificate, and works the bounds out itself. `Compiled` streams to it.
* `Soundness` leads from each kind of claim to that checker, and ends in `Claim.holds`.
* `Packed` confirms stated bounds on a plain network, fast enough for the kernel. It ends in `Setup.holdsExactly`
  and `Setup.holdsInFloat32`.
-/
