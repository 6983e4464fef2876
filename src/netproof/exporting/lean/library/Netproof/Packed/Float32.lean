import Netproof.Packed.Rows
import Netproof.Packed.Budget
import Netproof.Curves.RoundedActivations
/-! A safe problem gives the claim in binary32. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false

section
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {setup : Setup} {net : Network} {region : Region}

theorem Tracks.float32 (rounding : setup.rounding) (unit : setup.scale.unit = Format.binary32.unit)
    (grid : 0 < setup.scale.grid) {neurons values after} (computes : Computes neurons values after) {executed}
    (tracks : Tracks setup.scale (real (R := R)) (·.isFinite) values executed)
    (wellFormed : wellFormedFrom .binary32 true neurons values.length) :
    ∃ added extended, added.length = neurons.length ∧ after = values ++ added ∧
      Tracks setup.scale (real (R := R)) (·.isFinite) after extended ∧
      extended.map (·.node) = addNodes .binary32 setup neurons values.length (executed.map (·.node)) := by
  induction computes generalizing executed with
  | done => exact ⟨[], executed, rfl, by simp, tracks, rfl⟩
  | @next n _ _ _ z sums _ ih =>
    obtain ⟨first, later⟩ := Bool.and_eq_true_iff.1 wellFormed
    obtain ⟨reads, usable, words⟩ := Neuron.wellFormed_iff.1 first
    have follows := tracks.neuron unit grid reads (float 0) (n.activation.float32 z) (real z)
      fun finite _ afforded =>
        have ⟨finite, error⟩ := Neuron.within_budget sums first grid finite afforded
        ⟨error, Activation.float32_relates usable (words rfl).2.2 finite⟩
    obtain ⟨added, extended, length, run, tracks, nodes⟩ :=
      ih (tracks.push (finite := fun v : Float32 => v.isFinite) follows) (by simpa using later)
    exact ⟨n.activation.float32 z :: added, extended, by simpa, by simpa using run, tracks,
      by simpa [addNodes, rounding] using nodes⟩

theorem InputRange.holds_rounding {range : InputRange} {s : Scale} {low high : Rat} {x : R} {y : Float32}
    (grid : 0 < s.grid) (checked : range.holdsRounding s low high)
    (above : ofRat low ≤ x) (below : x ≤ ofRat high)
    (nearest : IsNearest x y) :
    (y.isFinite ∧ range.Contains s (real y : R)) ∧ magnitude (real y - x) ≤ ofRat (roundingError (range.size s)) := by
  obtain ⟨lowFinite, highFinite, lowEnd, highEnd, lower, upper, fits, modest⟩ := decide_eq_true_iff.1 checked
  have nearest := nearest.closest above below modest
  rw [← (float_spec lowFinite).2] at lowEnd lower
  rw [← (float_spec highFinite).2] at highEnd upper
  have least := (ofRat_le (R := R)).2 (nearest.at_least (float_spec lowFinite).1 above lowEnd)
  have most := (ofRat_le (R := R)).2 (nearest.at_most (float_spec highFinite).1 below highEnd)
  simp only [← ofRat_le (R := R), ofRat_mul, ofRat_int, ofRat_nat] at lower upper
  have contains : range.Contains s (real y : R) :=
    ⟨Std.le_trans lower (scale_le (nat_nonneg _) least), Std.le_trans (scale_le (nat_nonneg _) most) upper⟩
  refine ⟨⟨nearest.1, contains⟩, nearest.error ?_ fits⟩
  rw [← ofRat_le (R := R), InputRange.size, ofRat_abs, ofRat_div, ofRat_nat, Field.div_eq_mul_inv,
    Field.IsOrdered.le_mul_inv_iff_mul_le _ _ (nat_pos grid), CommSemiring.mul_comm,
    ← magnitude_scale (nat_nonneg _)]
  exact magnitude_le_farthest contains.1 contains.2

theorem Setup.safe_in_any_order (wellFormed : net.wellFormed true) (covers : setup.coversRounded net region)
    (safe : (setup.problem net region).Safe) {x : List R} (contains : region.Contains x) {rounded values}
    (nearest : Pointwise IsNearest x rounded) (computes : Computes net.neurons rounded values) :
    (∀ value ∈ values, value.isFinite) ∧ region.SafeInFloat32 x (net.outputsOf values) := by
  obtain ⟨outputs, wellFormed⟩ := Bool.and_eq_true_iff.1 wellFormed
  simp only [Setup.coversRounded, Bool.and_eq_true, decide_eq_true_eq] at covers
  obtain ⟨⟨⟨⟨suits, rounding⟩, format⟩, offset⟩, covers⟩ := covers
  obtain ⟨unit, grid, ranges, box, -⟩ := Setup.suits_iff.1 suits
  obtain ⟨length, inBox⟩ := pointwise_iff.1 contains.1
  obtain ⟨equallyLong, nearest⟩ := pointwise_iff.1 nearest
  have count : rounded.length = net.inputs := by omega
  have input (i) (valid : i < net.inputs) :=
    have ends := inBox i (by omega) (by omega)
    InputRange.holds_rounding (range := setup.ranges[i]) grid
      (List.all_eq_true.1 covers (setup.ranges[i], region.box[i])
        (List.mem_iff_getElem.2 ⟨i, by simp; omega, List.getElem_zip⟩))
      ends.1 ends.2 (nearest i (by omega) (by omega))
  obtain ⟨executed, tracks, inputNodes⟩ :=
    (Tracks.nil (s := setup.scale) (value := real (R := R)) (finite := fun v : Float32 => v.isFinite)).inputs
      (ranges := setup.ranges) (inputs := rounded)
      (pointwise_iff.2 ⟨by omega, fun i _ _ => (input i (by omega)).1⟩)
  rw [format] at unit wellFormed
  obtain ⟨added, extended, more, run, tracks, nodes⟩ :=
    Tracks.float32 rounding unit grid computes tracks (count ▸ wellFormed)
  have nodes : extended.map (·.node) = (setup.problem net region).nodes := by
    simpa [Setup.problem, inputNodes, count, format] using nodes
  have bounded := (safe R extended nodes tracks.execution).1
  have finite := tracks.finite.1 fun v is => (bounded v is).1
  have modest (v) (is : v ∈ values) : magnitude (real v : R) ≤ large := by
    obtain ⟨u, member, same⟩ := List.mem_map.1 (show (setup.scale.grid : R) * real v ∈ heights extended by
      rw [tracks.heights]; exact List.mem_reverse.2 (List.mem_map_of_mem (List.mem_map_of_mem is)))
    simp only [← ofRat_le (R := R), ofRat_mul, ofRat_nat] at offset
    rw [← scale_le_iff (nat_pos grid), ← magnitude_scale (nat_nonneg _), ← same]
    exact Std.le_trans (bounded u member).2 offset
  refine ⟨finite, fun v is => finite v (List.mem_of_mem_drop is), ?_⟩
  refine Setup.unreached safe suits (decide_eq_true_iff.1 outputs)
    (by simp [Network.variables, run, count, more])
    tracks nodes contains (fun _ => .inl) fun row wellFormed occurs => ?_
  rcases occurs with met | met
  · refine Row.Met.nearly (x := x) ?_ wellFormed fun i valid => ?_
    · rwa [Network.outputsOf, ← List.map_drop, List.length_map]
    · have inX : i < x.length := by omega
      simpa [rounding, run, Setup.inputError, List.getElem?_append_left, count, valid, ranges, inX]
        using (input i valid).2
  · exact met.nearly rounding fun v is => ⟨finite v is, modest v is⟩
end

theorem Setup.holdsInFloat32 (setup : Setup) (net : Network) (region : Region)
    (wellFormed : net.wellFormed true)
    (covers : setup.coversRounded net region) (safe : (setup.problem net region).Safe) :
    HoldsInFloat32 net [region] := by
  intro R _ _ _ _ _ _ same member x contains rounded nearest
  obtain rfl := List.mem_singleton.1 member
  have anyOrder values := setup.safe_in_any_order (values := values) wellFormed covers safe contains nearest
  exact ⟨(anyOrder _ (reference_computes _ _)).2, anyOrder⟩

end Netproof
