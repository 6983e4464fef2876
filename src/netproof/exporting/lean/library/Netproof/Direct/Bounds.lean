import Netproof.Direct.Renew
import Netproof.Direct.Rule
/-! The two uses of the rule: to narrow a variable, and to refute a case. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Bound `z`, or with `flip` `-z`, from above. Later steps were found for the `stated` bound, so no
tighter one is kept. -/
def Argument.narrow (a : Argument) (box : Box) (s : Setting) (i : Nat) (flip : Bool) (m : Multipliers) (stated : Option Int) : Argument :=
  let factor := 2 ^ s.multiplierBits
  (box.bound s i a.row a.pairs factor flip (factor * a.scale) m).elim a fun most =>
    let found := divideUp (most + factor * if flip then -a.least else a.most) (factor * a.scale)
    let kept := max found (stated.getD found)
    if flip then a.within (-kept) a.upper else a.within a.lower kept

/-- Beyond this, a cell is left to end before the variable, so that numbers cannot explode. -/
def largestBound : Nat := 2 ^ 900

/-- Renew variable `i`, or add it if the cell ends just before it. With a `stop`, the rule bounds it too. -/
def Box.renew (box : Box) (s : Setting) (prepared : Prepared) (i : Nat) (hint : Option Hint) (stop : Option Nat) : Box :=
  if box.size < i then box else
  match prepared.argument box s.grid s.shift i with
  | none => box
  | some a =>
    let a := match stop with
      | none => a
      | some stop =>
        let a := a.narrow box s i false ⟨stop, [], []⟩ none
        if a.upper ≤ 0 && prepared.equation.form.outline matches .shape .relu then a else a.narrow box s i true ⟨stop, [], []⟩ none
    if i < box.size then
      let old := box[i]!
      box.setIfInBounds i (settle s.toPrecision (a.within old.argument.lower old.argument.upper) old.form (hint.getD old.hint) old.old)
    else if max a.lower.natAbs a.upper.natAbs ≤ largestBound then box.push (settle s.toPrecision a prepared.equation.form (hint.getD .left) none)
    else box

def Box.narrow (box : Box) (s : Setting) (i : Nat) (flip : Bool) (m : Multipliers) (stated : Option Int) : Box :=
  if box.size ≤ i then box else
  let k := box[i]!.with s.toPrecision (box[i]!.argument.narrow box s i flip m stated)
  box.setIfInBounds i k

/-- Bound a whole input by what its group allows, and round its ends inward. -/
def Box.confine (box : Box) (s : Setting) (i : Nat) : Box :=
  if i < s.sets.count ∧ s.sets.count ≤ box.size ∧ i ∈ s.sets.integers then
    let (a, factor) := (box[i]!.argument, 2 ^ (s.weightBits + s.multiplierBits))
    let most (flip : Bool) (known : Int) : Int := s.grid *
      ((box.bound s s.sets.count [.of i 1] [] factor flip 0 ⟨0, [], []⟩).elim known (min known <| divideUp · factor) / s.grid)
    let k := box[i]!.with s.toPrecision (a.within (-most true (-a.lower)) (most false a.upper))
    box.setIfInBounds i k
  else box

/-- The sum of the conditions, each times the size of its weight. -/
def mixture : List (Rat × Condition) → Condition
  | [] => ⟨[], 0, false⟩
  | (weight, c) :: rest =>
    let others := mixture rest
    if weight.num ≤ 0 then others
    else ⟨c.terms.map (fun t => (t.1, weight * t.2)) ++ others.terms, weight * c.constant + others.constant,
      c.strict || others.strict⟩

/-- An upper bound on a weighted sum of values on the grid. An exactly tight one needs `scale` to be a multiple of all its denominators. -/
def Box.most (box : Box) (s : Setting) (terms : List (Nat × Rat)) (scale : Nat) (m : Multipliers) : Option Rat :=
  let unit := scale * 2 ^ (s.weightBits + s.multiplierBits)
  let sum := summariseWeights box s.shift (terms.map (.of unit))
  let count := terms.foldl (fun count t => max count (t.1 + 1)) (m.choices.head?.elim s.sets.count fun c => max (min (c.index + 1) box.size) s.sets.count)
  if 0 < scale ∧ count ≤ box.size ∧ terms.all (fun t => t.1 < count && box[t.1]!.isBounded) then
    (box.bound s count sum.row [] 1 false unit m).map fun most => mkRat (most + sum.blur) unit
  else none

def Box.refutes (box : Box) (s : Setting) (c : Condition) (scale : Nat) (m : Multipliers) : Bool :=
  (box.most s (c.terms.map (Prod.map id (-1 * ·))) scale m).any fun most =>
    if c.strict then most ≤ Rat.ofInt s.grid * c.constant else most < Rat.ofInt s.grid * c.constant

variable {run : Run R} {box : Box} {s : Setting} {a : Argument} {i : Nat} (suits : s.Suits run)

theorem mixture_met {h : Nat → R} {weighted : List (Rat × Condition)} (met : ∀ w ∈ weighted, w.2.Met h) :
    (mixture weighted).Met h := by
  induction weighted with
  | nil => exact ⟨by simp only [mixture, total, ofRat_ofNat]; grind only, nofun⟩
  | cons w rest ih =>
    obtain ⟨weight, c⟩ := w
    obtain ⟨⟨weak, strong⟩, later⟩ := List.forall_mem_cons.1 met
    simp only [mixture]; split
    · exact ih later
    have positive : (0 : R) < ofRat weight := by
      rw [← Field.IsOrdered.mul_lt_mul_iff_of_pos_left (den_pos weight), den_mul_ofRat, Semiring.mul_zero,
        ← Ring.intCast_zero]
      exact int_lt (by omega)
    obtain ⟨othersWeak, othersStrong⟩ := ih later
    have weak := scale_le (Preorder.le_of_lt positive) weak
    have strong strict := scale_lt positive (strong strict)
    simp only [Condition.Met, total_append, total_map, ofRat_mul, ofRat_add,
      Semiring.mul_assoc, total_scale, Bool.or_eq_true] at weak strong othersWeak othersStrong ⊢
    clear ih met later
    refine ⟨by grind only, ?_⟩
    rintro (strict | strict)
    · have := strong strict; grind only
    · have := othersStrong strict; grind only

include suits

theorem Argument.Holds.narrow (holds : a.Holds run i) (within : run.Within s.toPrecision box) (known : i ≤ box.size) (flip m stated) :
    (a.narrow box s i flip m stated).Holds run i := by
  have positive := Nat.mul_pos (Nat.two_pow_pos s.multiplierBits) holds.positive
  have above := scale_le (nat_nonneg (2 ^ s.multiplierBits)) holds.least
  have below := scale_le (nat_nonneg (2 ^ s.multiplierBits)) holds.most
  unfold Argument.narrow; dsimp only
  generalize 2 ^ s.multiplierBits = factor at *
  cases found : box.bound s i a.row a.pairs factor flip (factor * a.scale) m
  · exact holds
  have bound := Box.bound_sound suits within known holds.inRange holds.earlier found
  cases flip <;> simp only [Bool.false_eq_true, if_false, if_true, Option.elim, Semiring.natCast_mul] at bound ⊢
  · refine holds.within holds.above (Std.le_trans (le_divideUp positive ?_) (int_le (Int.le_max_left _ _)))
    push_casts; clear within found; grind only
  · refine holds.within ?_ holds.below
    rw [Ring.intCast_neg]
    refine OrderedAdd.neg_le_iff.1 (Std.le_trans (le_divideUp positive ?_) (int_le (Int.le_max_left _ _)))
    push_casts; clear within found; grind only

theorem Run.Within.narrow (within : run.Within s.toPrecision box) (i flip m stated) :
    run.Within s.toPrecision (box.narrow s i flip m stated) := by
  unfold Box.narrow; split
  · exact within
  exact within.set fun valid => (within i valid).with ((within i valid).argument.narrow suits within (by omega) _ _ _)

theorem Run.Within.renew {e : Equation} (within : run.Within s.toPrecision box)
    (follows : e.Follows run.grid run.value run.fine i (run.argument i)) (hint stop) :
    run.Within s.toPrecision (box.renew s (e.prepare s.toPrecision s.grid) i hint stop) := by
  unfold Box.renew; split
  · exact within
  split
  · exact within
  rename_i a found
  obtain ⟨holds, leads⟩ := Equation.argument_sound within (suits.grid ▸ suits.positive) follows (suits.grid ▸ found)
  extract_lets narrower
  have holds : narrower.Holds run i := by
    cases stop
    · exact holds
    · have once (m) := holds.narrow suits within (by omega) false m none
      exact iteInduction (motive := (Argument.Holds · run i)) (fun _ => once _) fun _ => (once _).narrow suits within (by omega) _ _ _
  split
  · have old := within i ‹_›
    exact within.set fun _ => settle_holds (holds.within old.argument.above old.argument.below) old.leads old.before
  split
  · obtain rfl : i = box.size := by omega
    exact within.push (settle_holds holds leads nofun)
  · exact within

theorem Run.Within.confine (within : run.Within s.toPrecision box) (i) : run.Within s.toPrecision (box.confine s i) := by
  unfold Box.confine; split
  rotate_left
  · exact within
  obtain ⟨input, known, member⟩ := ‹_ ∧ _›
  obtain ⟨same, n, whole⟩ := suits.sets.whole i member
  refine within.set fun valid => (within i valid).with ?_
  have old := (within i valid).argument
  have value : run.z i = ((s.grid * n : Int) : R) ∧ run.h i = run.z i := by
    simp only [Run.z, Run.h, same, whole, suits.grid, Ring.intCast_mul, Ring.intCast_natCast, and_self]
  have most (flip : Bool) (edge : Int) (below : ((s.grid * if flip then -n else n : Int) : R) ≤ edge) : (if flip then -n else n) ≤
      (box.bound s s.sets.count [.of i 1] [] (2 ^ (s.weightBits + s.multiplierBits)) flip 0 ⟨0, [], []⟩).elim edge
        (min edge <| divideUp · (2 ^ (s.weightBits + s.multiplierBits))) / s.grid := by
    rw [Int.le_ediv_iff_mul_le (Int.natCast_pos.2 suits.positive), Int.mul_comm]
    apply OrderedRing.le_of_intCast_le_intCast (R := R)
    cases found : box.bound _ _ _ _ _ _ _ _
    · exact below
    refine le_min_int below (le_divideUp (Nat.two_pow_pos _) (Std.le_trans (Std.le_of_eq ?_)
      (Box.bound_sound suits within known (List.forall_mem_singleton.2 input) (List.forall_mem_nil _) found)))
    simp only [weigh, total, Term.of_weight, Run.products]; simp only [Term.of, value.2, value.1]
    generalize 2 ^ (s.weightBits + s.multiplierBits) = factor; clear found below value within old same whole
    cases flip <;> simp only [if_true, Bool.false_eq_true, if_false] <;> push_casts <;> grind only
  have below := most false _ (value.1 ▸ old.below)
  have above := most true (-box[i]!.argument.lower) (by
    rw [if_pos rfl, Int.mul_neg, Ring.intCast_neg, Ring.intCast_neg, ← value.1]; apply OrderedAdd.neg_le_iff.1; rw [AddCommGroup.neg_neg]; exact old.above)
  refine old.within ?_ ?_ <;> rw [value.1] <;> apply int_le
  · exact Int.neg_le_of_neg_le (Int.mul_neg .. ▸ Int.mul_le_mul_of_nonneg_left above (Int.natCast_nonneg _))
  · exact Int.mul_le_mul_of_nonneg_left below (Int.natCast_nonneg _)

theorem Box.most_sound (within : run.Within s.toPrecision box) {terms scale m most} (found : box.most s terms scale m = some most) :
    total (fun t => ofRat t.2 * run.h t.1) terms ≤ ofRat most := by
  simp only [Box.most, Option.ite_none_right_eq_some, Option.map_eq_some_iff, List.all_eq_true, Bool.and_eq_true, decide_eq_true_eq] at found
  obtain ⟨⟨positive, known, reads⟩, most, found, rfl⟩ := found
  have positive := Nat.mul_pos positive (Nat.two_pow_pos (s.weightBits + s.multiplierBits))
  generalize scale * 2 ^ (s.weightBits + s.multiplierBits) = unit at *
  have holds := summariseWeights_sound within positive reads
  have bound := Box.bound_sound suits within known holds.inRange (List.forall_mem_nil _) found
  have near := magnitude_le.1 holds.near
  clear holds reads within found known
  generalize summariseWeights box _ _ = sum at *
  rw [← scale_le_iff (nat_pos positive), ofRat_mkRat _ (by omega)]
  simp only [Bool.false_eq_true, if_false, Run.products, total, id] at bound near; push_casts at bound ⊢; grind only

theorem Box.refutes_sound (within : run.Within s.toPrecision box) {c : Condition} (met : c.Met run.value) {scale m} :
    ¬ box.refutes s c scale m := by
  intro refuted
  obtain ⟨most, found, shown⟩ := (Option.any_eq_true _ _).1 refuted
  have bound := Box.most_sound suits within found
  have weak := scale_le (nat_nonneg s.grid) met.1
  have strong strict := scale_lt (nat_pos suits.positive) (met.2 strict)
  simp only [total_map, Prod.map, id, Run.h, ofRat_mul, Semiring.mul_assoc, CommSemiring.mul_left_comm _ (run.grid : R), total_scale] at bound
  simp only [ofRat_neg, ofRat_ofNat, suits.grid] at bound
  clear met within found refuted
  split at shown <;> simp only [decide_eq_true_eq, ← ofRat_le (R := R), ← ofRat_lt (R := R), ofRat_mul, ofRat_ofNatural] at shown
  · have := strong ‹_›; grind only
  · grind only

end Netproof
