import Netproof.Claims
import Netproof.Packed.Executions
/-! From the rows of a specification to the inequalities that the checker refutes. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {net : Network} {setup : Setup} {row : Row} {region : Region}

/-- The row is met by the values of all variables, once its allowance is taken off. -/
def Row.NearlyMet (row : Row) (net : Network) (setup : Setup) (values : List R) : Prop :=
  let value := dot row.outputs (net.outputsOf values) + dot row.inputs values + ofRat row.constant -
    ofRat (row.allowance setup)
  value ≤ 0 ∧ (row.strict → value < 0)

theorem Row.wellFormed_iff : row.wellFormed net ↔
    (∀ term ∈ row.outputs, term.1 < net.outputs) ∧ (∀ term ∈ row.inputs, term.1 < net.inputs) ∧
      0 < commonDenominator (row.terms net) ∧ ∀ term ∈ row.terms net,
        (@Nat.cast Rat Rat.instNatCast (commonDenominator (row.terms net)) * term.2).den = 1 := by
  simp only [Row.wellFormed, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq, and_assoc]

theorem Row.NearlyMet.inequality {values : List R} (met : row.NearlyMet net setup values)
    (wellFormed : row.wellFormed net) (outputs : net.outputs ≤ net.neurons.length)
    (length : values.length = net.variables) (grid : 0 < setup.scale.grid) :
    (row.inequality net setup).Met (onGrid setup.scale values) := by
  obtain ⟨outputsInRange, inputsInRange, factor, whole⟩ := Row.wellFormed_iff.1 wellFormed
  have inRange : ∀ term ∈ row.terms net, term.1 < values.length := by
    simp only [Row.terms, List.forall_mem_append, List.forall_mem_map, length, Network.variables]
    exact ⟨fun t is => by have := outputsInRange t is; omega,
      fun t is => by have := inputsInRange t is; omega⟩
  have split : dot (row.terms net) values =
      dot row.outputs (net.outputsOf values) + dot row.inputs values := by
    simp [dot_eq_total, Row.terms, total_append, total_map, Network.outputsOf, length]
  have value : linear (row.inequality net setup).terms (onGrid setup.scale values) =
      commonDenominator (row.terms net) * setup.scale.grid * dot (row.terms net) values := by
    rw [dot_eq_total, ← total_scale, linear, Row.inequality, total_map]
    refine total_congr fun term member => ?_
    have integer := den_mul_ofRat (R := R)
      (@Nat.cast Rat Rat.instNatCast (commonDenominator (row.terms net)) * term.2)
    rw [whole term member, Semiring.natCast_one, Semiring.one_mul, ofRat_mul, ofRat_nat] at integer
    have weight (p) (k : Int) : Term.weight ⟨p, k < 0, k.natAbs⟩ = (k : R) := by
      simp only [Term.weight, decide_eq_true_eq]
      rw [← Ring.intCast_natCast, ← Ring.intCast_neg]
      split <;> congr 1 <;> omega
    simp only [weight, ← integer, ← length, (onGrid_get setup.scale (inRange term member)).2]
    simp only [Semiring.mul_assoc]; congr 1
    rw [← Semiring.mul_assoc, ← Semiring.mul_assoc, CommSemiring.mul_comm (ofRat _)]
  have positive := OrderedRing.mul_pos (nat_pos (R := R) factor) (nat_pos grid)
  have constant : ((row.inequality net setup).constant : R) ≤ _ := floor_le _
  push_ofRat at constant
  have weak := scale_le (Preorder.le_of_lt positive) met.1
  have strong strict := scale_lt positive (met.2 strict)
  refine ⟨List.forall_mem_map.2 fun term is => length ▸ (onGrid_get _ (inRange term is)).1, ?_⟩
  rw [value, split]
  clear value split inRange whole outputsInRange inputsInRange
  exact ⟨by clear strong; grind only, fun strict => by have := strong strict; clear strong; grind only⟩

theorem Setup.suits_iff : setup.suits net region ↔
    setup.scale.unit = net.format.unit ∧ 0 < setup.scale.grid ∧
    setup.ranges.length = net.inputs ∧ region.box.length = net.inputs ∧
    (∀ row ∈ region.constraints, row.wellFormed net ∧ row.outputs.isEmpty) ∧
    ∀ case ∈ region.unsafeCases, ∀ row ∈ case, row.wellFormed net := decide_eq_true_iff

/-- If the problem is safe, no tracked run from a point of the region meets a case. -/
theorem Setup.unreached {α : Type} {value : α → R} {finite values executed}
    (safe : (setup.problem net region).Safe) (suits : setup.suits net region)
    (outputs : net.outputs ≤ net.neurons.length) (length : values.length = net.variables)
    (tracks : Tracks setup.scale value finite values executed)
    (nodes : executed.map (·.node) = (setup.problem net region).nodes)
    {x y : List R} (contains : region.Contains x) {Occurs : Row → Prop}
    (constraint : ∀ row, row.Met x y → Occurs row)
    (nearly : ∀ row, row.wellFormed net → Occurs row → row.NearlyMet net setup (values.map value)) :
    ∀ case ∈ region.unsafeCases, ¬ ∀ row ∈ case, Occurs row := by
  obtain ⟨-, grid, -, -, constraints, cases⟩ := Setup.suits_iff.1 suits
  intro case member occurs
  obtain ⟨k, valid, rfl⟩ := List.getElem_of_mem member
  refine (safe R executed nodes tracks.execution).2 k (by simpa [Setup.problem]) ?_
  have met row wellFormed occurs :=
    (nearly row wellFormed occurs).inequality wellFormed outputs (by simpa) grid
  rw [Problem.Reaches, tracks.heights, show (setup.problem net region).cases.getD k [] =
    region.unsafeCases[k].map (·.inequality net setup) by simp [Setup.problem, valid]]
  refine List.forall_mem_append.2 ⟨List.forall_mem_map.2 fun row is => ?_,
    List.forall_mem_map.2 fun row is => met row (cases _ member row is) (occurs row is)⟩
  refine met row (constraints row is).1 (constraint row ?_)
  have := contains.2.1 row is
  rwa [Row.Met, List.isEmpty_iff.1 (constraints row is).2] at this ⊢

/-- How far rounding moves an input. -/
def Setup.inputError (setup : Setup) (i : Nat) : Rat :=
  roundingError ((setup.ranges.getD i { lower := 0, upper := 0 }).size setup.scale)

/-- A row that is met at the point is nearly met where the inputs are moved a little. -/
theorem Row.Met.nearly {x values : List R} (met : row.Met x (net.outputsOf values))
    (wellFormed : row.wellFormed net)
    (moved : ∀ i < net.inputs, magnitude (values.getD i 0 - x.getD i 0) ≤
      if setup.rounding then ofRat (setup.inputError i) else 0) : row.NearlyMet net setup values := by
  have inRange := (Row.wellFormed_iff.1 wellFormed).2.1
  suffices dot row.inputs values ≤ dot row.inputs x + ofRat (row.allowance setup) by
    have sides := met.sides
    simp only [Row.NearlyMet] at sides ⊢; clear moved inRange; grind only
  have each : dot row.inputs values ≤ dot row.inputs x + if setup.rounding then
      ofRat (row.inputs.foldr (fun term sum => term.2.abs * setup.inputError term.1 + sum) 0) else 0 := by
    generalize row.inputs = terms at inRange
    induction terms with
    | nil => simp only [dot, List.foldr_nil, ofRat_ofNat]; clear moved; grind only
    | cons term rest ih =>
      obtain ⟨first, later⟩ := List.forall_mem_cons.1 inRange
      have ih := ih later
      have product := scale_le (magnitude_nonneg (ofRat term.2 : R)) (moved _ first)
      rw [← magnitude_mul, magnitude_le] at product
      simp only [dot_eq_total, total, List.foldr_cons, ofRat_add, ofRat_mul, ofRat_abs] at ih ⊢
      clear moved inRange later
      cases rounding : setup.rounding <;>
        simp only [rounding, if_true, Bool.false_eq_true, if_false] at * <;> grind only
  unfold Row.allowance
  cases rounding : setup.rounding
  · simpa [rounding, ofRat_ofNat] using each
  cases margin : row.margin with
  | none => simpa [rounding, Setup.inputError] using each
  | some pair =>
    have := (ofRat_le (R := R)).2 (roundingError_nonneg (Rat.abs_nonneg (x := row.constant)))
    rw [ofRat_ofNat] at this
    simpa [(Row.margin_eq margin).1, dot, AddCommMonoid.zero_add] using this

theorem Row.MetAfterSubtracting.nearly {values : List Float32}
    (met : row.MetAfterSubtracting (net.outputsOf values)) (rounding : setup.rounding)
    (modest : ∀ v ∈ values, v.isFinite ∧ magnitude (real v : R) ≤ large) :
    row.NearlyMet net setup (values.map (real (R := R))) := by
  obtain ⟨i, j, margin, met⟩ := met
  have zero := real_zero (R := R)
  have output (k) : let y := (net.outputsOf values).getD k (float 0)
      (net.outputsOf (values.map real)).getD k 0 = (real y : R) ∧
        y.isFinite ∧ magnitude (real y : R) ≤ large := by
    simp only [Network.outputsOf, List.length_map, ← List.map_drop,
      List.getD_eq_getElem?_getD, List.getElem?_map]
    cases found : (values.drop (values.length - net.outputs))[k]? with
    | some y => exact ⟨rfl, modest y (List.mem_of_mem_drop (List.mem_of_getElem? found))⟩
    | none =>
      refine ⟨zero.symm, zero_spec.1, ?_⟩
      rw [real, ← ofRat_abs, large, ofRat_le]; decide +kernel
  obtain ⟨first, fa, sizeA⟩ := output i
  obtain ⟨second, fb, sizeB⟩ := output j
  clear output modest zero
  generalize (net.outputsOf values).getD i (float 0) = a, (net.outputsOf values).getD j (float 0) = b at *
  obtain ⟨finite, near⟩ := sub_spec fa fb (abs_le_of_large (R := R) (by
    rw [magnitude_le] at *; rw [ofRat_sub]; unfold real at sizeA sizeB; clear met first second; grind only))
  have met := met finite
  have strictly : toRat a - toRat b + row.constant - roundingError row.constant.abs < 0 := by
    have := pow2_pos (-126)
    clear first second sizeA sizeB
    simp only [Near, roundingError, Rat.abs] at near ⊢; grind only
  have strictly := (ofRat_lt (R := R)).2 strictly
  push_ofRat at strictly
  obtain ⟨inputs, outputs | outputs⟩ := Row.margin_eq margin <;>
    simp only [Row.NearlyMet, Row.allowance, rounding, margin, inputs, outputs, dot,
      List.foldr, first, second,
      Bool.not_true, Bool.false_eq_true, if_false, Option.isSome_some, if_true, real] <;>
    push_ofRat <;> clear met near first second sizeA sizeB inputs outputs <;> grind only

end Netproof
