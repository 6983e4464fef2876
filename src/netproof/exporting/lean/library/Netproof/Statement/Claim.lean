import Netproof.Statement.Loop
import Netproof.Statement.Program
/-! What the compiled checker confirms: the same statements, about data that it has read. -/
namespace Netproof

inductive Claim
  | network (net : Network) (regions : List Region)
  | graph (graph : Graph) (regions : List Region)
  | loop (loop : Loop) (claims : List Loop.Claim)
  /-- An integer model: its program on each runtime, and for the reals its graph with ideal rounding. -/
  | integer (programs : List Program) (ideal : Graph) (regions : List Region)

def Claim.Holds : Claim → (rounds : Bool) → Prop
  | network net regions, false => HoldsExactly net regions
  | network net regions, true => HoldsInFloat32 net regions
  | graph g regions, rounds => g.Holds rounds regions
  | loop l claims, rounds => l.Holds rounds claims
  | integer _ ideal regions, false => ideal.Holds false regions
  | integer programs _ regions, true => ∀ p ∈ programs, p.Holds regions

end Netproof
