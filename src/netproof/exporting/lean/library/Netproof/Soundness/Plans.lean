import Netproof.Statement.Claim
import Netproof.Direct.Orders
import Netproof.Soundness.Networks
import Netproof.Soundness.Runs
import Netproof.Soundness.Programs
/-! Any claim about one region as a system, and that claim from the system's safety. -/
namespace Netproof

/-- The choices that a proof makes for one region. -/
structure Plan where
  grain : Grain
  /-- Where the certificate is about another graph than the stated one; and for a loop, how it is unrolled. -/
  derivation : Option Derivation
  (horizon disturbed beyond : Nat)
  (quick careful : Precision)
  stages : List Stage

/-- The same claim, region by region. -/
def Claim.parts : Claim → List Claim
  | network net regions => regions.map (network net [·])
  | graph g regions => regions.map (graph g [·])
  | loop l claims => claims.map (loop l [·])
  | integer programs ideal regions => regions.map (integer programs ideal [·])

/-- That of a program which was run at every code: nothing is left to prove. -/
def System.nothing : System := ⟨1, #[], ⟨0, [], [], true, []⟩, [], []⟩

def Claim.system (plan : Plan) : Claim → Option System
  | network net [region] => net.system region plan.grain
  | graph g [region] => if g.isOrdered then plan.derivation.elim (g.system region plan.grain) (g.derived region plan.grain) else none
  | loop l [claim] =>
    if l.step.isOrdered ∧ l.move.isOrdered then plan.derivation.bind (Unrolling.system ⟨l, plan.horizon, plan.disturbed, plan.beyond⟩ claim plan.grain) else none
  | integer programs ideal [region] =>
    if plan.grain.rounded → programs.all (·.check region) then
      if plan.grain.exact then ideal.system region { plan.grain with rounded := false } else some .nothing
    else none
  | _ => none

variable {claim : Claim} {plan : Plan} {rounds : Bool}

theorem Claim.holds {s} (found : claim.system plan = some s) (safe : s.Safe) (covers : plan.grain.covers rounds) : claim.Holds rounds := by
  unfold system at found; split at found
  · cases rounds
    · exact Network.holdsExactly found safe covers
    · exact Network.holdsInFloat32 found safe covers
  · have found := (Option.ite_none_right_eq_some.1 found).2
    cases derivation : plan.derivation <;> rw [derivation] at found
    · exact Graph.holds found safe covers
    · exact Graph.holds_derived found safe covers
  · obtain ⟨_, -, found⟩ := Option.bind_eq_some_iff.1 (Option.ite_none_right_eq_some.1 found).2
    exact Unrolling.holds found safe covers
  · obtain ⟨checked, found⟩ := Option.ite_none_right_eq_some.1 found
    cases rounds
    · rw [if_pos (show plan.grain.exact from covers)] at found; exact Graph.holds found safe covers
    · exact fun p is => Program.holds (List.all_eq_true.1 (checked covers) p is)
  · cases found

theorem Claim.holds_of_parts (parts : ∀ part ∈ claim.parts, part.Holds rounds) : claim.Holds rounds := by
  cases claim <;> have each := List.forall_mem_map.1 parts <;> cases rounds
  · exact fun R _ _ _ _ _ _ sqrt roots _ is => each _ is R sqrt roots _ (.head _)
  iterate 6 exact fun R _ _ _ _ _ _ _ is => each _ is R _ (.head _)
  exact fun p member R _ _ _ _ _ _ _ is => each _ is p member R _ (.head _)

/-- For the kernel, which takes a region's steps all at once. -/
def Claim.accepts (claim : Claim) (plan : Plan) (orders : List Order) : Bool :=
  (claim.system plan).any (·.check plan.quick plan.careful (orders.map (·.expand plan.stages.toArray)))

theorem Claim.holds_of_accepts {orders} (accepted : claim.accepts plan orders) (rounds) (covers : plan.grain.covers rounds) : claim.Holds rounds :=
  have ⟨_, found, checked⟩ := (Option.any_eq_true _ _).1 accepted
  holds found (System.check_sound checked) covers

end Netproof
