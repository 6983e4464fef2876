import Netproof.Direct.System
import Netproof.Rounding.Order
/-!
What a region adds to a model's equations: those of the inputs, the sets and the rows.

Where inputs are rounded, a row reads the real point. Its coordinates are then further variables, after all others.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

structure Frame where
  region : Region
  grid : Nat
  /-- Whether the inputs may be the point itself, and whether they may be its rounding. -/
  (exact rounded : Bool)
  outputs : Nat
  /-- By how much a row may fail and still count as met. -/
  allowance : Row → Rat := fun _ => 0

def Frame.ends (f : Frame) (low high : Rat) : Rat × Rat :=
  if !f.rounded then (low, high) else if !f.exact then (singleBelow low, singleAbove high)
  else (min low (singleBelow low), max high (singleAbove high))

def Frame.input (f : Frame) (ends : Rat × Rat) : Equation :=
  let (low, high) := f.ends ends.1 ends.2
  { terms := [], bias := (low + high) / 2, noise := (high - low) / 2, form := { outline := .shape .identity } }

/-- Whether the input is a whole number that no rounding moves. -/
def Frame.keepsWhole (f : Frame) (i : Nat) : Bool :=
  f.region.integers.contains i && (!f.rounded || -16777216 ≤ (f.region.box.getD i (0, 0)).1 && (f.region.box.getD i (0, 0)).2 ≤ 16777216)

/-- How far rounding can move an input. -/
def Frame.slip (f : Frame) (i : Nat) : Rat :=
  let (low, high) := f.region.box.getD i (0, 0)
  if f.rounded then roundingError (max (singleBelow low).abs (singleAbove high).abs) else 0

def Frame.sets (f : Frame) : Sets where
  count := if f.region.integers.isEmpty ∧ f.region.ball.isEmpty then 0 else f.region.box.length
  integers := f.region.integers.filter f.keepsWhole
  groups := f.region.oneHot.filter (·.all f.keepsWhole)
  isEuclidean := f.region.isEuclidean
  ball := f.region.ball.map fun (i, centre, radius) => ⟨i, centre, radius, f.slip i⟩

def Frame.condition (f : Frame) (size : Nat) (allowance : Rat) (row : Row) : Condition :=
  ⟨row.outputs.map (Prod.map (size - f.outputs + ·) id) ++ row.inputs.map (Prod.map ((if f.rounded then size else 0) + ·) id),
    row.constant - allowance, row.strict⟩

def Frame.point (f : Frame) (i : Nat) : Equation :=
  { terms := [(i, 1)], bias := 0, noise := f.slip i, form := { outline := .shape .identity } }

def Frame.system (f : Frame) (equations : List Equation) : System :=
  let size := f.region.box.length + equations.length
  { grid := f.grid, sets := f.sets
    equations := (f.region.box.map f.input ++ equations ++ (List.range (if f.rounded then f.region.box.length else 0)).map f.point).toArray
    constraints := f.region.constraints.map (f.condition size 0)
    cases := f.region.unsafeCases.map (·.map fun row => f.condition size (f.allowance row) row) }

def Row.fits (row : Row) (inputs outputs : Nat) : Bool :=
  row.inputs.all (·.1 < inputs) && row.outputs.all (·.1 < outputs)

/-- Its constraints and sets name only its inputs. -/
def Region.fits (region : Region) : Bool :=
  let n := region.box.length
  region.constraints.all (·.fits n 0) && region.integers.all (· < n) && region.oneHot.all (·.all (· < n)) &&
    region.ball.all fun axis => axis.1 < n && axis.2.2 ≠ 0

def Frame.suits (f : Frame) (equations : List Equation) : Bool :=
  let n := f.region.box.length
  0 < f.grid && f.outputs ≤ n + equations.length && f.region.fits && f.region.unsafeCases.all (·.all (·.fits n f.outputs)) &&
    equations.zipIdx.all (fun (e, k) => e.reads.all (· < n + k)) && (!f.rounded || f.region.box.all fun (low, high) => roundsInRange low high)

/-- The row is met once its allowance is taken off. -/
def Row.Nearly (row : Row) (allowance : Rat) (x y : List R) : Prop :=
  let value := dot row.outputs y + dot row.inputs x + ofRat (row.constant - allowance)
  value ≤ 0 ∧ (row.strict → value < 0)

theorem Row.Met.within {row : Row} {x y : List R} (met : row.Met x y) {allowance} (nonneg : 0 ≤ allowance) : row.Nearly allowance x y := by
  have := met.sides; have := nonneg_ofRat (R := R) nonneg
  simp only [Nearly, ofRat_sub] at *; clear met; grind only

theorem values_get {h : Nat → R} {first count k} (valid : k < count) : (values h first count).getD k 0 = h (first + k) := by
  simp [values, valid]

theorem Region.Contains.inside {region : Region} {x : List R} (contains : region.Contains x) {i} (valid : i < region.box.length) :
    ofRat (region.box.getD i (0, 0)).1 ≤ x.getD i 0 ∧ x.getD i 0 ≤ ofRat (region.box.getD i (0, 0)).2 := by
  obtain ⟨length, inBox⟩ := pointwise_iff.1 contains.1
  simpa [show i < x.length by omega, valid] using inBox i valid (by omega)

theorem Equation.summands_congr {e : Equation} {h h' : Nat → R} (same : ∀ j ∈ e.reads, h j = h' j) : e.summands h = e.summands h' := by
  simp only [reads, List.forall_mem_append, List.forall_mem_map] at same
  simp only [summands]; congr 2
  · exact List.map_congr_left fun t is => by rw [same.1.1 t is]
  · exact List.map_congr_left fun p is => by rw [same.1.2 p is, same.2 p is]

theorem Sums.exact (extra) {blur : Rat} (nonneg : 0 ≤ blur) (summands : List R) : Sums extra blur summands (total id summands) := by
  refine ⟨fun k _ short => ?_, fun _ sign _ e steps _ _ bounds => ?_⟩
  · have modest : (k : R) ≤ 8388608 := Semiring.natCast_eq_ofNat (α := R) 8388608 ▸ nat_le short
    have tiny := nonneg_ofRat (R := R) (q := 2 ^ 24 * underflow extra) (by unfold underflow; split <;> decide +kernel)
    have := OrderedRing.mul_nonneg (nat_nonneg k) (OrderedRing.mul_nonneg (nat_nonneg k) tiny)
    have := OrderedRing.mul_nonneg (nat_nonneg k) (total_nonneg (list := summands) fun a _ => magnitude_nonneg a)
    have := OrderedRing.mul_nonneg (show (0 : R) ≤ 16777216 - k by clear short; grind only) (nonneg_ofRat nonneg)
    rw [AddCommGroup.sub_self, magnitude_zero]; generalize 2 ^ 24 * underflow extra = t at *; clear short; grind only
  · clear ‹_ ≤ ite _ _ _›; generalize (ofRat (2 ^ e) : R) = grain at *
    induction bounds <;> simp only [List.sum_nil, List.sum_cons, total, id] <;> push_casts <;> clear ‹sign = 1 ∨ _› <;> grind only

theorem leads_identity (z : R) {fine : Prop} (is : fine) : Form.Leads { outline := .shape .identity } z z fine :=
  fun _ => ⟨⟨z, rfl, .inl rfl⟩, fun _ => is⟩

variable {f : Frame} {equations : List Equation} {x : List R} {h : Nat → R}

def Frame.Enters (f : Frame) (x h : R) : Prop := f.exact ∧ h = x ∨ f.rounded ∧ ∃ y, IsNearest x y ∧ h = real y

theorem Frame.nearest (suits : f.suits equations) (contains : f.region.Contains x) {i} (valid : i < f.region.box.length) (rounded : f.rounded)
    {y} (nearest : IsNearest (x.getD i 0) y) : let ends := f.region.box.getD i (0, 0)
    IsClosest (x.getD i 0) y ∧ singleBelow ends.1 ≤ toRat y ∧ toRat y ≤ singleAbove ends.2 ∧ (toRat y).abs ≤ pow2 126 ∧
      -2 ^ 127 ≤ ends.1 ∧ ends.2 ≤ 2 ^ 127 := by
  have checked := (Bool.and_eq_true_iff.1 suits).2
  simp only [rounded, Bool.not_true, Bool.false_or, List.all_eq_true] at checked
  exact nearest.between (contains.inside valid).1 (contains.inside valid).2 (checked _ (by simp [valid]))

theorem Frame.Enters.facts (suits : f.suits equations) (contains : f.region.Contains x) {i} (valid : i < f.region.box.length)
    {h : R} (enters : f.Enters (x.getD i 0) h) : let ends := f.ends (f.region.box.getD i (0, 0)).1 (f.region.box.getD i (0, 0)).2
    (ofRat ends.1 ≤ h ∧ h ≤ ofRat ends.2) ∧ magnitude (h - x.getD i 0) ≤ ofRat (f.slip i) ∧ (f.keepsWhole i ∨ !f.rounded → h = x.getD i 0) := by
  have inside := contains.inside valid
  rcases enters with ⟨exact, rfl⟩ | ⟨rounded, y, nearest, rfl⟩
  · refine ⟨?_, ?_, fun _ => rfl⟩
    · simp only [ends, exact, Bool.not_true, Bool.false_eq_true, if_false]; split
      · exact inside
      · exact ⟨Std.le_trans (ofRat_le.2 Std.min_le_left) inside.1, Std.le_trans inside.2 (ofRat_le.2 (by clear inside contains suits; grind))⟩
    · rw [AddCommGroup.sub_self, magnitude_zero]; apply nonneg_ofRat; simp only [slip]; split
      · exact roundingError_nonneg (by generalize f.region.box.getD i (0, 0) = ends; have := Rat.abs_nonneg (x := singleBelow ends.1); clear inside contains suits; grind)
      · exact Rat.le_refl
  obtain ⟨closest, low, high, small, -⟩ := Frame.nearest suits contains valid rounded nearest
  simp only [ends, slip, keepsWhole, rounded, Bool.not_true, Bool.false_eq_true, if_false, if_true, or_false, Bool.false_or,
    Bool.and_eq_true, decide_eq_true_eq, List.contains_iff_mem]
  generalize f.region.box.getD i (0, 0) = ends at *
  refine ⟨?_, Std.le_trans (closest.error Rat.le_refl small) (ofRat_le.2 ?_), fun ⟨member, least, most⟩ => ?_⟩
  · simp only [real, ofRat_le]; split
    · exact ⟨low, high⟩
    · exact ⟨Rat.le_trans Std.min_le_right low, Rat.le_trans high (by clear inside contains suits; grind)⟩
  · have : (toRat y).abs ≤ max (singleBelow ends.1).abs (singleAbove ends.2).abs := by
      have := le_abs (singleBelow ends.1); have := le_abs (singleAbove ends.2); rw [abs_le]; clear small inside; grind
    unfold roundingError; clear small inside low high; grind only
  obtain ⟨n, whole⟩ := contains.2.2.1 i member
  rw [whole] at closest inside ⊢
  have above : -16777216 ≤ n := Rat.intCast_le_intCast.1 (Rat.le_trans least (ofRat_le.1 inside.1))
  have below : n ≤ 16777216 := Rat.intCast_le_intCast.1 (Rat.le_trans (ofRat_le.1 inside.2) most)
  exact congrArg ofRat (closest.whole (by omega))

theorem Frame.sound (suits : f.suits equations) (safe : (f.system equations).Safe) (contains : f.region.Contains x) {fine : Nat → Prop}
    (enters : ∀ i < f.region.box.length, f.Enters (x.getD i 0) (h i) ∧ fine i)
    (follows : ∀ k (valid : k < equations.length), ∃ z, equations[k].Follows f.grid h fine (f.region.box.length + k) z) :
    (∀ k < equations.length, fine (f.region.box.length + k)) ∧ ∀ case ∈ f.region.unsafeCases,
      ¬ ∀ row ∈ case, row.Nearly (f.allowance row) x (values h (f.region.box.length + equations.length - f.outputs) f.outputs) := by
  have facts (i) (valid) := (enters i valid).1.facts suits contains valid
  simp only [Frame.suits, Region.fits, Bool.and_eq_true, decide_eq_true_eq, List.all_eq_true] at suits
  obtain ⟨⟨⟨⟨⟨positive, outputs⟩, ⟨⟨constraints, integers⟩, groups⟩, ball⟩, cases⟩, ordered⟩, -⟩ := suits
  generalize inputs : f.region.box.length = n at *
  generalize count : n + equations.length = size at *
  let value (i : Nat) := if i < size then h i else x.getD (i - size) 0
  let run : Run R := ⟨f.grid, fun i => if own : n ≤ i ∧ i - n < equations.length then (follows _ own.2).choose else value i, value,
    fun i => i < size → fine i⟩
  have early {i} (valid : i < size) : run.value i = h i := if_pos valid
  have late (i) : run.value (size + i) = x.getD i 0 := by simp only [run, value]; rw [if_neg (by omega), Nat.add_sub_cancel_left]
  have plain {i} (outside : i < n ∨ size ≤ i) : run.argument i = run.value i := dif_neg (by omega)
  have whole {i} (keeps : f.keepsWhole i) : i < n ∧ run.value i = x.getD i 0 :=
    have valid := integers i (List.contains_iff_mem.1 (Bool.and_eq_true_iff.1 keeps).1)
    ⟨valid, (early (by omega)).trans ((facts i valid).2.2 (.inl keeps))⟩
  have allowed : (f.system equations).Allows run := by
    refine ⟨⟨rfl, positive⟩, fun i valid => ?_, fun i is => ?_, fun group is => ?_, ?_⟩
    · by_cases input : i < n
      · rw [show (f.system equations).equations[i] = f.input (f.region.box.getD i (0, 0)) by simp [system, inputs, input, List.getElem_append_left],
          plain (.inl input)]
        refine fun _ _ => ⟨?_, leads_identity _ fun _ => (enters i input).2⟩
        have := (facts i input).1
        simp only [Equation.Near, Frame.input, Equation.summands, List.map, List.nil_append, total, id, early (show i < size by omega),
          Bool.false_eq_true, if_false]
        push_ofRat; rw [magnitude_le]; generalize f.ends _ _ = ends at this ⊢
        clear facts whole plain early late enters constraints integers groups ball cases ordered; constructor <;> grind only
      by_cases own : i < size
      · have own : n ≤ i ∧ i - n < equations.length := by omega
        have reads := ordered (equations[i - n], i - n) (List.mem_zipIdx_iff_getElem?.2 (by simp [own.2]))
        have spec := (follows _ own.2).choose_spec
        rw [show (f.system equations).equations[i] = equations[i - n] by
          simp [system, inputs, List.getElem_append, input, own.2], show run.argument i = _ from dif_pos own]
        generalize (follows _ own.2).choose = z at spec
        rw [Nat.add_sub_cancel' own.1] at spec reads
        rw [Equation.Follows, Equation.summands_congr fun j is => early (Nat.lt_trans (reads j is) ‹_›), early ‹_›]
        exact fun given fits => (spec (fun j is => given j is (Nat.lt_trans (reads j is) ‹_›)) fits).imp_right
          fun leads allows => (leads allows).imp_right fun fine modest _ => fine modest
      obtain ⟨j, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt own)
      have inside : j < n := by simp [system, inputs] at valid; split at valid <;> omega
      rw [show (f.system equations).equations[size + j] = f.point j by
        simp [system, inputs, List.getElem_append, input, show ¬ size + j - n < equations.length by omega]; congr 1; omega, plain (.inr (by omega))]
      refine fun _ _ => ⟨Std.le_trans (Std.le_of_eq ?_) (facts j inside).2.1, leads_identity _ (absurd · own)⟩
      simp only [point, Equation.summands, List.map, List.append_nil, List.cons_append, List.nil_append, total, id, late,
        early (show j < size by omega), ofRat_ofNat, Bool.false_eq_true, if_false]
      rw [← magnitude_neg]; congr 1; generalize x.getD j 0 = a, h j = b
      clear facts whole plain early late enters constraints integers groups ball cases ordered; grind only
    · obtain ⟨member, keeps⟩ := List.mem_filter.1 is
      exact ⟨plain (.inl (whole keeps).1), (contains.2.2.1 i member).imp fun n same => ((whole keeps).2.trans same).trans (ofRat_int n)⟩
    · obtain ⟨member, keeps⟩ := List.mem_filter.1 is
      exact (total_congr fun i is => (whole (List.all_eq_true.1 keeps i is)).2).trans (contains.2.2.2.1 group member)
    refine ⟨fun a => (x.getD a.index 0 - ofRat a.centre) / ofRat a.radius, ?_, List.forall_mem_map.2 fun (i, centre, radius) is => ?_⟩
    · simp only [system, Frame.sets, total_map]; exact contains.2.2.2.2
    obtain ⟨valid, wide⟩ := ball _ is
    dsimp only at valid wide ⊢
    rw [CommSemiring.mul_comm, Field.div_mul_cancel (mt real_eq_zero wide), Semiring.add_comm, AddCommGroup.sub_add_cancel, early (by omega)]
    exact (facts i valid).2.1
  obtain ⟨fines, avoided⟩ := safe R run allowed
  refine ⟨fun k valid => fines _ (by simp [system, inputs]; omega) (by omega), fun case member met => ?_⟩
  have condition {row : Row} {allowance y outputs} (fits : row.fits n outputs) (met : row.Nearly allowance x y)
      (read : ∀ k < outputs, y.getD k 0 = run.value (size - f.outputs + k)) : (f.condition size allowance row).Met run.value := by
    simp only [Row.fits, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq] at fits
    simp only [Row.Nearly, dot_eq_total] at met
    simp only [Condition.Met, Frame.condition, total_append, total_map, Prod.map, id]
    rwa [total_congr (list := row.outputs) fun t is => congrArg _ (read _ (fits.2 t is)).symm,
      total_congr (list := row.inputs) (g := fun t => ofRat t.2 * x.getD t.1 0) fun t is => congrArg _ (by
        have valid := fits.1 t is
        split
        · exact late _
        · rw [Nat.zero_add, early (by omega)]; exact (facts _ valid).2.2 (.inr (by simp [*])))]
  obtain ⟨number, valid, rfl⟩ := List.getElem_of_mem member
  refine avoided number (by simpa [system] using valid) (List.forall_mem_append.2 ⟨?_, ?_⟩) <;>
    simp only [system, Option.elim, List.getD_eq_getElem?_getD, List.getElem?_map, List.getElem?_eq_getElem valid, Option.map_some,
      Option.getD_some, List.forall_mem_map, inputs, count]
  · exact fun row is => condition (constraints row is) ((contains.2.1 row is).within Rat.le_refl) nofun
  · exact fun row is => condition (cases _ member row is) (met row is) fun k valid => (values_get valid).trans (early (by omega)).symm

end Netproof
