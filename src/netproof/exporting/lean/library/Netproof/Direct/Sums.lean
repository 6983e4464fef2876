import Netproof.Direct.Box
/-! A sum on a cell, in integers: its row without the variables that are 0, its range and its mass. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Everything but the count is `scale` times what it stands for. -/
structure Summary where
  row : List Term := []
  /-- Bounds on the sum and on its negative, but for `blur`. -/
  up : Int := 0
  down : Int := 0
  mass : Nat := 0
  /-- What rounding the weights may have lost. -/
  blur : Nat := 0
  count : Nat := 0

structure Summary.Holds (s : Summary) (scale : Nat) (sum mass count : R) (h : Nat → R) (known : Nat)
    (products : R := 0) : Prop where
  inRange : InRange s.row known
  near : magnitude (scale * (sum - products) - weigh s.row h) ≤ (s.blur : R)
  up : scale * sum ≤ (s.up : R) + s.blur
  down : -(scale * sum) ≤ (s.down : R) + s.blur
  mass : scale * mass ≤ (s.mass : R) + s.blur
  count : count ≤ (s.count : R)

theorem Summary.empty_holds {scale h known} : ({} : Summary).Holds scale (0 : R) 0 0 h known := by
  refine ⟨nofun, magnitude_le.2 ?_, ?_, ?_, ?_, ?_⟩ <;> simp only [weigh, total] <;> push_casts <;> grind only

/-- A weight times the scale, rounded down. -/
structure Weight where
  term : Term
  isRounded : Bool

def Weight.of (scale : Nat) (t : Nat × Rat) : Weight :=
  ⟨.of t.1 (scale * t.2.num / t.2.den), scale * t.2.num % t.2.den ≠ 0⟩

theorem Weight.of_near (scale : Nat) (t : Nat × Rat) :
    magnitude ((scale : R) * ofRat t.2 - (Weight.of scale t).term.weight) ≤
      if (Weight.of scale t).isRounded then 1 else 0 := by
  have split := congrArg (Int.cast (R := R)) (Int.mul_ediv_add_emod (scale * t.2.num) t.2.den)
  have positive : (0 : Int) < t.2.den := Int.natCast_pos.2 t.2.den_pos
  have low := int_le (R := R) (Int.emod_nonneg (scale * t.2.num) (Int.ne_of_gt positive))
  have high := int_lt (R := R) (Int.emod_lt_of_pos (scale * t.2.num) positive)
  simp only [Weight.of, Term.of_weight, decide_eq_true_eq]
  generalize scale * t.2.num / t.2.den = whole, scale * t.2.num % t.2.den = rest at *
  push_casts at split low high
  rw [← den_mul_ofRat] at split
  rw [← scale_le_iff (den_pos t.2), ← magnitude_scale (nat_nonneg _),
    show (t.2.den : R) * (scale * ofRat t.2 - whole) = rest by grind only, magnitude, if_pos low]
  split
  · rw [Semiring.mul_one]; exact Preorder.le_of_lt high
  · rw [show rest = 0 by omega, Ring.intCast_zero, Semiring.mul_zero]; exact Std.le_refl _

def Summary.add (s : Summary) (w : Weight) (k : Range) : Summary :=
  { s with
    row := w.term :: s.row
    up := s.up + w.term.size * if w.term.negative then k.down else k.up
    down := s.down + w.term.size * if w.term.negative then k.up else k.down
    mass := s.mass + w.term.size * k.size
    blur := if w.isRounded then s.blur + k.size else s.blur
    count := s.count + 1 }

/-- A summary while it is added up, in the short numbers of `Coarse`. -/
structure Tally where
  row : List Term := []
  (mass belowTop aboveBottom blur count : Nat := 0)

def tally (box : Box) : List Weight → Tally
  | [] => {}
  | w :: rest =>
    let c := box[w.term.position]!.coarse
    if c.size = 0 ∨ (w.term.size = 0 ∧ !w.isRounded) then tally box rest
    else
      let t := tally box rest
      { row := w.term :: t.row
        mass := t.mass + w.term.size * c.size
        belowTop := t.belowTop + w.term.size * if w.term.negative then c.aboveBottom else c.belowTop
        aboveBottom := t.aboveBottom + w.term.size * if w.term.negative then c.belowTop else c.aboveBottom
        blur := if w.isRounded then t.blur + c.size else t.blur
        count := t.count + 1 }

@[inline] def Tally.summary (t : Tally) (shift : Nat) : Summary :=
  let r := Coarse.range ⟨t.mass, t.belowTop, t.aboveBottom⟩ shift
  { row := t.row, up := r.up, down := r.down, mass := r.size, blur := t.blur <<< shift, count := t.count }

@[inline] def summariseWeights (box : Box) (shift : Nat) (weights : List Weight) : Summary := (tally box weights).summary shift

theorem summariseWeights_cons (box shift w rest) : summariseWeights box shift (w :: rest) =
    if (box[w.term.position]!.coarse.range shift).size = 0 ∨ (w.term.size = 0 ∧ !w.isRounded)
    then summariseWeights box shift rest
    else (summariseWeights box shift rest).add w (box[w.term.position]!.coarse.range shift) := by
  simp only [summariseWeights, Tally.summary, tally, Coarse.range, shiftedDifference_eq, Nat.shiftLeft_eq, Summary.add, Nat.mul_eq_zero,
    Nat.ne_of_gt (Nat.two_pow_pos shift), or_false]
  generalize 2 ^ shift = unit, tally box rest = t, box[w.term.position]!.coarse = c
  split
  · rfl
  cases w.term.negative <;> cases w.isRounded <;> simp <;> grind

variable {run : Run R} {box : Box} {known scale : Nat} {p : Precision}

theorem summariseWeights_sound (within : run.Within p box) (positive : 0 < scale)
    {terms : List (Nat × Rat)} (reads : ∀ t ∈ terms, t.1 < known ∧ box[t.1]!.isBounded) :
    let sumOf (f : R → R) := total (fun t => f (ofRat t.2 * run.h t.1)) terms
    (summariseWeights box p.shift (terms.map (.of scale))).Holds scale (sumOf id) (sumOf magnitude) (sumOf nonzero)
      run.h known := by
  induction terms with
  | nil => simpa [summariseWeights, Tally.summary, tally, Coarse.range, shiftedDifference, total] using Summary.empty_holds
  | cons t rest ih =>
    obtain ⟨first, later⟩ := List.forall_mem_cons.1 reads
    have ih := ih later
    have near := Weight.of_near (R := R) scale t
    obtain ⟨up, down, size⟩ := (within.bounded first.2).coarse
    have position : (Weight.of scale t).term.position = t.1 := rfl
    simp only [List.map_cons, summariseWeights_cons, total, position, id] at ih ⊢
    generalize Weight.of scale t = w, box[t.1]!.coarse.range p.shift = k,
      summariseWeights box p.shift _ = s, total (R := R) _ rest = sum,
      total (fun t => magnitude (ofRat t.2 * run.h t.1)) rest = mass,
      total (fun t => nonzero (ofRat t.2 * run.h t.1)) rest = count at *
    clear within reads later
    split
    · suffices zero : ofRat t.2 * run.h t.1 = 0 by
        rwa [zero, magnitude_zero, nonzero, if_pos rfl, AddCommMonoid.zero_add, AddCommMonoid.zero_add,
          AddCommMonoid.zero_add]
      rename_i dead; clear ih
      rcases dead with dead | ⟨nothing, exact⟩
      · rw [dead, Semiring.natCast_zero, magnitude_le] at size
        rw [show run.h t.1 = 0 by clear near; grind only, Semiring.mul_zero]
      · have : (w.term.weight : R) = 0 := by simp [Term.weight, nothing, Semiring.natCast_zero, AddCommGroup.neg_zero]
        rw [if_neg (by simpa using exact), this, magnitude_le] at near
        have zero : (scale : R) * ofRat t.2 = 0 := by clear size up down; grind only
        rw [(Field.of_mul_eq_zero zero).resolve_left (Preorder.ne_of_gt (nat_pos positive)), Semiring.zero_mul]
    have lost := Std.le_trans (OrderedRing.mul_le_mul_of_nonneg_right near (magnitude_nonneg (run.h t.1)))
      (scale_le (Std.le_trans (magnitude_nonneg _) near) size)
    have blur : ((s.add w k).blur : R) = s.blur + (if w.isRounded then 1 else 0) * (k.size : R) := by
      simp only [Summary.add]; split <;> (try push_casts) <;> clear ih near lost <;> grind only
    rw [← magnitude_mul, magnitude_le] at lost
    generalize (if w.isRounded then 1 else 0 : R) * (k.size : R) = error at lost blur
    have product : w.term.weight * run.h t.1 ≤ (w.term.size : R) * ((if w.term.negative then k.down else k.up : Int) : R) ∧
        -(w.term.weight * run.h t.1) ≤ (w.term.size : R) * ((if w.term.negative then k.up else k.down : Int) : R) := by
      have := scale_le (nat_nonneg w.term.size) up; have := scale_le (nat_nonneg w.term.size) down
      unfold Term.weight; clear ih near lost blur; split <;> grind only
    have heavy := scale_le (nat_nonneg w.term.size) size
    rw [show (w.term.size : R) * magnitude (run.h t.1) = magnitude (w.term.weight * run.h t.1) by
      rw [magnitude_mul]; congr 1; have := nat_nonneg (R := R) w.term.size
      clear ih near lost blur product heavy size; unfold Term.weight magnitude; grind only, magnitude_le] at heavy
    obtain ⟨inRange, close, most, least, light, few⟩ := ih
    have close := magnitude_le.1 close
    have := (nonzero_between (ofRat t.2 * run.h t.1)).2
    have own : (scale : R) * magnitude (ofRat t.2 * run.h t.1) ≤ w.term.size * k.size + error := by
      rw [← magnitude_scale (nat_nonneg _), magnitude_le]; clear near product blur; grind only
    refine ⟨List.forall_mem_cons.2 ⟨position ▸ first.1, inRange⟩, magnitude_le.2 ?_, ?_, ?_, ?_, ?_⟩ <;>
      (try rw [blur]) <;> simp only [Summary.add, weigh, total, position] <;> (try push_casts) <;>
      simp only [weigh] at close <;> clear near blur size inRange
    all_goals
      generalize (if w.term.negative then k.down else k.up) = a, (if w.term.negative then k.up else k.down) = b at product ⊢
      grind only

def Tally.plus (t : Tally) (c : Coarse) : Tally :=
  { t with mass := t.mass + c.size, belowTop := t.belowTop + c.belowTop, aboveBottom := t.aboveBottom + c.aboveBottom, count := t.count + 1 }

theorem Tally.summary_plus (t : Tally) (c : Coarse) (shift) : (t.plus c).summary shift =
    let (s, r) := (t.summary shift, c.range shift)
    { s with up := s.up + r.up, down := s.down + r.down, mass := s.mass + r.size, count := s.count + 1 } := by
  simp only [plus, summary, Coarse.range, shiftedDifference_eq, Nat.shiftLeft_eq, Nat.add_mul, Summary.mk.injEq, true_and, and_true]; omega

def Tally.withProducts (t : Tally) (box : Box) (grid scale shift : Nat) : List (Nat × Nat) → Tally
  | [] => t
  | (i, j) :: rest =>
    let (a, b) := (box[i]!.hull, box[j]!.hull)
    (t.withProducts box grid scale shift rest).plus <| .of shift (scale * divideUp (mostProduct (-a.down) a.up (-b.down) b.up) grid)
      (scale * divideUp (mostProduct (-a.up) a.down (-b.down) b.up) grid)

theorem Run.Within.product (within : run.Within p box) (positive : 0 < run.grid) {i j : Nat} (one : box[i]!.isBounded) (other : box[j]!.isBounded) :
    let (a, b) := (box[i]!.hull, box[j]!.hull)
    run.h i * run.value j ≤ (divideUp (mostProduct (-a.down) a.up (-b.down) b.up) run.grid : R) ∧
      -(run.h i * run.value j) ≤ (divideUp (mostProduct (-a.up) a.down (-b.down) b.up) run.grid : R) := by
  have a := (within.bounded one).hull.ends; have b := (within.bounded other).hull.ends.1
  refine ⟨le_divideUp positive (Std.le_trans (Std.le_of_eq ?_) (le_mostProduct a.1 b)),
    le_divideUp positive (Std.le_trans (Std.le_of_eq ?_) (le_mostProduct a.2 b))⟩ <;> simp only [Run.h] <;> clear a b within <;> grind only

theorem Summary.Holds.withProducts {t : Tally} {shift} {sum mass count : R} (holds : (t.summary shift).Holds scale sum mass count run.h known)
    (within : run.Within p box) (positive : 0 < run.grid) {pairs : List (Nat × Nat)}
    (reads : ∀ p ∈ pairs, box[p.1]!.isBounded ∧ box[p.2]!.isBounded) :
    let sumOf (f : R → R) := total (fun p => f (run.h p.1 * run.value p.2)) pairs
    ((t.withProducts box run.grid scale shift pairs).summary shift).Holds scale (sum + sumOf id) (mass + sumOf magnitude)
      (count + sumOf nonzero) run.h known (sumOf id) := by
  induction pairs with
  | nil => simpa only [total, Semiring.add_zero, Tally.withProducts] using holds
  | cons pair rest ih =>
    obtain ⟨i, j⟩ := pair
    obtain ⟨first, later⟩ := List.forall_mem_cons.1 reads
    obtain ⟨inRange, close, most, least, light, few⟩ := ih later
    obtain ⟨up, down⟩ := within.product positive first.1 first.2
    have scaled {x : R} {a : Int} (below : x ≤ (a : R)) : scale * x ≤ ((scale * a : Int) : R) := by push_casts; exact scale_le (nat_nonneg _) below
    obtain ⟨up, down, heavy⟩ := Coarse.of_has (scaled up) (Ring.mul_neg (α := R) .. ▸ scaled down) shift
    rw [magnitude_scale (nat_nonneg _)] at heavy
    have close := magnitude_le.1 close; have := (nonzero_between (run.h i * run.value j)).2
    simp only [Tally.withProducts, Tally.summary_plus, total, id] at inRange close most least light few ⊢
    generalize Coarse.range (.of _ _ _) _ = r, run.h i * run.value j = product, (t.withProducts box _ _ _ rest).summary _ = s at *
    refine ⟨inRange, magnitude_le.2 ?_, ?_, ?_, ?_, ?_⟩ <;> dsimp only <;> (try push_casts) <;> clear ih holds within reads later first scaled <;> grind only

end Netproof
