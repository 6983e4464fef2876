import Netproof.Soundness.Exact
import Netproof.Soundness.Float32
