import Netproof.Soundness.Gates
/-! A graph and a region as a system, and the claim from that system's safety. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- The choices that a proof makes of how to read a claim. -/
structure Grain where
  (grid depth : Nat)
  /-- The arithmetics that the system is to cover. -/
  (exact rounded : Bool)

def Grain.covers (grain : Grain) (rounds : Bool) : Bool := if rounds then grain.rounded else grain.exact

def Grain.reading (grain : Grain) (functionError : Rat) (gates : List Gate) : Reading :=
  .of grain.grid grain.depth (if grain.rounded then some functionError else none) gates

def Graph.frame (graph : Graph) (region : Region) (grain : Grain) : Frame :=
  { region, grid := grain.grid, exact := grain.exact || !graph.roundsInputs, rounded := grain.rounded && graph.roundsInputs, outputs := graph.outputs }

def Graph.equations (graph : Graph) (grain : Grain) : List Equation :=
  let reading := grain.reading graph.functionError graph.gates
  graph.gates.map (·.equation reading)

def Graph.system (graph : Graph) (region : Region) (grain : Grain) : Option System :=
  let (frame, equations) := (graph.frame region grain, graph.equations grain)
  if frame.suits equations ∧ region.box.length = graph.inputs ∧ graph.gates.all (·.wellFormed) then some (frame.system equations) else none

theorem Graph.holds {graph : Graph} {region grain s rounds} (found : graph.system region grain = some s) (safe : s.Safe)
    (covers : grain.covers rounds) : graph.Holds rounds [region] := by
  intro R _ _ _ _ _ _ same member x contains h runs
  obtain rfl := List.mem_singleton.1 member
  obtain ⟨⟨suits, inputs, gates⟩, system⟩ := Option.ite_none_right_eq_some.1 found
  have covered : rounds → grain.rounded := by rintro rfl; exact covers
  have positive : 0 < grain.grid := by simp only [Frame.suits, Bool.and_eq_true, decide_eq_true_eq] at suits; exact suits.1.1.1.1.1
  have length : (graph.equations grain).length = graph.gates.length := List.length_map _
  change (graph.frame same grain).region.box.length = _ at inputs
  obtain ⟨fine, avoided⟩ := Frame.sound (h := h) suits (Option.some.inj system ▸ safe) contains
    (fine := fun i => grain.rounded → ∀ k (valid : k < graph.gates.length), i = graph.inputs + k → graph.gates[k].InRange h (h i))
    (fun i valid => ⟨by
      have enters := runs.2 i (by omega)
      split at enters
      · exact .inr ⟨by simp [frame, *], enters⟩
      · exact .inl ⟨by cases rounds <;> simp_all [frame, Grain.covers], enters⟩, by omega⟩)
    fun k valid => by
      have own : k < graph.gates.length := length ▸ valid
      have wellFormed := List.all_eq_true.1 gates _ (List.getElem_mem own)
      obtain ⟨z, adds, applies⟩ := ((runs.1 k own).covered covered).halves
      simp only [equations, List.getElem_map, inputs]
      refine ⟨z, fun _ fits => ⟨Gate.Adds.near adds wellFormed, Gate.Applies.leads (r := grain.reading graph.functionError graph.gates)
        applies wellFormed positive fun modest rounded j _ place => ?_⟩⟩
      obtain rfl : k = j := by omega
      have rounds : (grain.reading graph.functionError graph.gates).rounding.isSome := by simp [Grain.reading, Reading.of, rounded]
      exact fun extra is => ⟨Gate.light fits rounds extra is, modest rounds extra is⟩
  rw [inputs, length] at fine avoided
  refine ⟨fun is => ⟨fun k valid => fine k valid (covered is) k valid rfl, fun rounded i valid => ?_⟩,
    fun case member met => avoided case member fun row is => (met row is).within Rat.le_refl⟩
  obtain ⟨y, nearest, -⟩ := cast (if_pos ⟨is, rounded⟩) (runs.2 i valid)
  obtain ⟨-, -, -, -, low, high⟩ := Frame.nearest suits contains (inputs ▸ valid) (by simp [frame, covered is, rounded]) nearest
  have inside := contains.inside (i := i) (show i < (graph.frame same grain).region.box.length by omega)
  exact magnitude_le.2 ⟨Std.le_trans inside.2 (ofRat_le.2 high),
    OrderedAdd.neg_le_iff.1 (ofRat_neg (R := R) _ ▸ Std.le_trans (ofRat_le.2 low) inside.1)⟩

end Netproof
