import Netproof.Direct.Lines
/-! A cell: for each of the first few variables, an interval and one relation in integers. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- The sum of the products of values on the grid, on the grid. -/
def Run.products (run : Run R) (pairs : List (Nat × Nat)) : R := total (fun p => run.h p.1 * run.value p.2) pairs

/-- `scale·(z - products) - row·h` lies from `least` to `most`, and `z` from `lower` to `upper`. -/
structure Argument where
  scale : Nat
  row : List Term
  pairs : List (Nat × Nat)
  (least most lower upper : Int)

structure Argument.Holds (a : Argument) (run : Run R) (i : Nat) : Prop where
  positive : 0 < a.scale
  inRange : InRange a.row i
  earlier : ∀ p ∈ a.pairs, p.1 < i ∧ p.2 < i
  least : (a.least : R) ≤ a.scale * (run.z i - run.products a.pairs) - weigh a.row run.h
  most : a.scale * (run.z i - run.products a.pairs) - weigh a.row run.h ≤ (a.most : R)
  above : (a.lower : R) ≤ run.z i
  below : run.z i ≤ (a.upper : R)

def Argument.within (a : Argument) (lower upper : Int) : Argument :=
  { a with lower := max a.lower lower, upper := min a.upper upper }

theorem Argument.Holds.within {a : Argument} {run : Run R} {i} {lower upper : Int} (holds : a.Holds run i)
    (above : (lower : R) ≤ run.z i) (below : run.z i ≤ (upper : R)) : (a.within lower upper).Holds run i :=
  { holds with above := max_le_int holds.above above, below := le_min_int holds.below below }

/-- The sizes of the numbers. A poor choice makes checks fail, never pass. -/
structure Precision where
  (weightBits multiplierBits shift : Nat)
  fineness : Fineness
  /-- Whether to spare nothing that a bound needs to be exact. -/
  isThorough : Bool
  /-- Whether a sum of positive terms may have to stay in a function's domain. -/
  hasDomain : Bool

/-- What is known of a variable. The fields after `isBounded` mean something only if that is true. -/
structure Known where
  argument : Argument
  form : Form
  hint : Hint
  /-- Whether its value is known to be defined and in range. -/
  isBounded : Bool
  hull : Hull
  slopes : Slopes
  coarse : Coarse
  (above below : Option Line)

instance : Inhabited Known :=
  ⟨⟨⟨1, [], [], 0, 0, 0, 0⟩, { outline := .shape .identity }, .stop, false, ⟨[], 0, 0⟩, ⟨0, 0⟩, ⟨0, 0, 0⟩, none, none⟩⟩

/-- A bound on the size of the row's value. -/
def Argument.reach (a : Argument) : Nat := (a.scale * max a.upper (-a.lower) + max a.most (-a.least)).toNat

def Argument.line (a : Argument) (p : Precision) (hull : Hull) (reach extra : Nat) (sign slope : Int) : Line :=
  let slope := sign * if slope = wholeSlope then 1073741824 else slope / 262144
  let most := if slope = 0 then 1073741824 * if sign = 1 then hull.up else hull.down else gain (sign * 1073741824) slope hull.corners
  let edge := slope * if 0 ≤ slope then a.most else a.least
  .of a.scale (p.shift - extra) (min p.shift extra) slope (if most = 0 then edge else a.scale * most + edge) reach

def Form.allows (f : Form) (lower upper : Int) : Bool :=
  f.reach.all (farthest lower upper ≤ ·) && match f.outline with | .shape s => s.allows lower upper | _ => true

/-- `old` is the hull so far, if the variable is bounded already. -/
def Form.newHull (f : Form) (fine : Fineness) (lower upper : Int) : (old : Option Hull) → Option Hull
  | some old => some ((f.hull fine lower upper).getD old)
  | none => if f.allows lower upper then (f.hull fine lower upper).filter fun hull => f.ceiling.all (.ofInt (max hull.up hull.down) ≤ ·) else none

def settle (p : Precision) (a : Argument) (form : Form) (hint : Hint) (old : Option Hull) : Known :=
  match form.newHull p.fineness a.lower a.upper old with
  | none => { (default : Known) with argument := a, form, hint }
  | some hull =>
    let slopes := ownSlopes form.outline hint a.lower a.upper hull.corners
    let (reach, coarse) := (a.reach, Coarse.of p.shift hull.up hull.down)
    let extra := 28 - max coarse.size.log2 (reach.log2 - a.scale.log2 - p.shift)
    let reach := reach >>> (p.weightBits + (p.shift - extra)) + 1
    let line (sign slope) := if a.pairs.isEmpty ∧ (!p.isThorough ∨ form.outline matches .formula _) then some (a.line p hull reach extra sign slope) else none
    ⟨a, form, hint, true, hull, slopes, coarse, line 1 slopes.above, line (-1) slopes.below⟩

def Known.old (k : Known) : Option Hull := if k.isBounded then some k.hull else none

def Known.with (k : Known) (p : Precision) (a : Argument) : Known := settle p a k.form k.hint k.old

structure Known.Bounded (k : Known) (p : Precision) (run : Run R) (i : Nat) : Prop where
  fine : run.fine i
  related : k.form.Relates (run.z i) (run.h i)
  hull : k.hull.Has (run.z i) (run.h i)
  coarse : (k.coarse.range p.shift).Has (run.h i)
  above : ∀ l ∈ k.above, l.Bounds k.argument.scale p.weightBits p.shift (run.h i) (weigh k.argument.row run.h)
  below : ∀ l ∈ k.below, l.Bounds k.argument.scale p.weightBits p.shift (-run.h i) (weigh k.argument.row run.h)

structure Known.Holds (k : Known) (p : Precision) (run : Run R) (i : Nat) : Prop where
  argument : k.argument.Holds run i
  leads : k.form.Leads (run.z i) (run.h i) (run.fine i)
  bounded : k.isBounded → k.Bounded p run i

variable {run : Run R} {k : Known} {i : Nat} {p : Precision} {a : Argument}

theorem Argument.Holds.line {hull : Hull} (holds : a.Holds run i) (plain : a.pairs = []) (has : hull.Has (run.z i) (run.h i))
    {sign : Int} (either : sign = 1 ∨ sign = -1) (extra slope) :
    (a.line p hull (a.reach >>> (p.weightBits + (p.shift - extra)) + 1) extra sign slope).Bounds
      a.scale p.weightBits p.shift (sign * run.h i) (weigh a.row run.h) := by
  obtain ⟨positive, -, -, least, most, above, below⟩ := holds
  rw [plain, Run.products, total, AddCommGroup.sub_eq_add_neg (run.z i), AddCommGroup.neg_zero, Semiring.add_zero] at least most
  refine cast (congrArg (Line.Bounds _ _ _ · _ _) (show p.shift - extra + min p.shift extra = p.shift by omega)) (Line.of_bounds positive ?_ ?_)
  · generalize sign * (if slope = wholeSlope then _ else _) = slope
    generalize same : (if slope = 0 then _ else _ : Int) = top
    have step : ((1073741824 : Nat) : R) * (sign * run.h i) - slope * run.z i ≤ top := by
      have cast : ((1073741824 : Int) : R) = ((1073741824 : Nat) : R) := Ring.intCast_natCast 1073741824
      subst same; split
      · rw [‹slope = 0›, Ring.intCast_mul, cast, Ring.intCast_zero, Semiring.zero_mul, AddCommGroup.sub_eq_add_neg,
          AddCommGroup.neg_zero, Semiring.add_zero]
        apply scale_le (nat_nonneg _)
        rcases either with rfl | rfl <;> push_casts <;> simp only [Ring.neg_mul, Semiring.one_mul]
        · exact has.2.1
        · exact has.2.2
      · refine Std.le_trans (Std.le_of_eq ?_) (le_gain (has.1 _ _))
        rw [Ring.intCast_mul, cast, CommSemiring.mul_left_comm, Semiring.mul_assoc]
    rw [show ∀ edge : Int, (if top = 0 then edge else a.scale * top + edge) = a.scale * top + edge by grind]
    have step := scale_le (nat_nonneg a.scale) step
    have rest := (scale_between (c := slope) least most).1
    generalize (if 0 ≤ slope then a.most else a.least) = edge, 1073741824 = one at *
    push_casts; clear same either; grind only
  · refine Std.le_trans (Std.le_trans ?_ (le_toNat _)) (nat_le (a := a.reach) ?_)
    rotate_left
    · rw [← Nat.pow_add, Nat.shiftRight_eq_div_pow, Nat.mul_comm]; exact Nat.le_of_lt (Nat.lt_mul_div_succ _ (Nat.two_pow_pos _))
    have ends (high low : Int) := And.intro (int_le (R := R) (Int.le_max_left high (-low))) (int_le (R := R) (Int.le_max_right high (-low)))
    obtain ⟨top, bottom⟩ := ends a.upper a.lower; have off := ends a.most a.least; clear ends
    generalize max a.upper _ = far, max a.most _ = edge at *
    have top := scale_le (nat_nonneg a.scale) (Std.le_trans below top)
    have bottom := scale_le (nat_nonneg a.scale) bottom; have above := scale_le (nat_nonneg a.scale) above
    push_casts at bottom off ⊢; rw [magnitude_le]; clear either; grind only

theorem settle_holds {form : Form} {hint old} (holds : a.Holds run i) (leads : form.Leads (run.z i) (run.h i) (run.fine i))
    (before : ∀ hull ∈ old, run.fine i ∧ form.Relates (run.z i) (run.h i) ∧ Hull.Has hull (run.z i) (run.h i)) :
    (settle p a form hint old).Holds p run i := by
  unfold settle; split
  · exact ⟨holds, leads, nofun⟩
  rename_i hull found
  obtain ⟨fine, related, has⟩ : run.fine i ∧ form.Relates (run.z i) (run.h i) ∧ hull.Has (run.z i) (run.h i) := by
    cases old with
    | some old =>
      obtain ⟨fine, related, has⟩ := before old rfl
      refine ⟨fine, related, Option.some.inj found ▸ ?_⟩
      cases fresh : form.hull p.fineness a.lower a.upper
      · exact has
      · exact Form.hull_sound related holds.above holds.below fresh
    | none =>
      simp only [Form.newHull, Form.allows, Option.ite_none_right_eq_some, Option.filter_eq_some_iff, Bool.and_eq_true,
        Option.all_eq_true, decide_eq_true_eq] at found
      obtain ⟨⟨near, allowed⟩, found, modest⟩ := found
      obtain ⟨related, fine⟩ := leads ⟨fun r is => Std.le_trans (magnitude_le_farthest holds.above holds.below) (ofRat_le.2 (near r is)),
        fun s is => Shape.allows_sound (by simpa [is] using allowed) holds.above holds.below⟩
      have has := Form.hull_sound related holds.above holds.below found
      refine ⟨fine fun c is => Std.le_trans ?_ (ofRat_le.2 (modest c is)), related, has⟩
      rw [ofRat_ofInt, magnitude_le]
      exact ⟨Std.le_trans has.2.1 (int_le (Int.le_max_left _ _)), Std.le_trans has.2.2 (int_le (Int.le_max_right _ _))⟩
  refine ⟨holds, leads, fun _ => ⟨fine, related, has, Coarse.of_has has.2.1 has.2.2 _, fun l is => ?_, fun l is => ?_⟩⟩ <;>
    obtain ⟨⟨plain, -⟩, same⟩ := Option.ite_none_right_eq_some.1 is <;> obtain rfl := Option.some.inj same
  · simpa only [Ring.intCast_one, Semiring.one_mul] using holds.line (p := p) (List.isEmpty_iff.1 plain) has (.inl rfl) _ _
  · simpa only [Ring.intCast_neg, Ring.intCast_one, Ring.neg_mul, Semiring.one_mul] using
      holds.line (p := p) (List.isEmpty_iff.1 plain) has (.inr rfl) _ _

theorem Known.Holds.before (holds : k.Holds p run i) :
    ∀ hull ∈ k.old, run.fine i ∧ k.form.Relates (run.z i) (run.h i) ∧ Hull.Has hull (run.z i) (run.h i) := by
  intro hull is
  obtain ⟨isBounded, same⟩ := Option.ite_none_right_eq_some.1 is
  have bounded := holds.bounded isBounded
  exact ⟨bounded.fine, bounded.related, Option.some.inj same ▸ bounded.hull⟩

theorem Known.Holds.with (holds : k.Holds p run i) (argument : a.Holds run i) : (k.with p a).Holds p run i :=
  settle_holds argument holds.leads holds.before

/-- One side of a split. `rises` says where `value` itself belongs. -/
def Known.half (k : Known) (p : Precision) (value : Rat) (rises keepsBelow : Bool) : Known :=
  let a := k.argument
  settle p (if keepsBelow then a.within a.lower value.ceil else a.within value.floor a.upper) (k.form.half value rises keepsBelow) k.hint k.old

theorem Known.Holds.half (holds : k.Holds p run i) {value rises keepsBelow}
    (side : Under rises (run.z i) (ofRat value) ↔ keepsBelow = true) : (k.half p value rises keepsBelow).Holds p run i := by
  refine settle_holds ?_ (fun allowed => ?_) fun hull is => (holds.before hull is).imp_right (And.imp_left (·.half side))
  · split
    · exact holds.argument.within holds.argument.above (Std.le_trans (side.2 ‹_›).1 (le_ceil _))
    · exact holds.argument.within (Std.le_trans (floor_le _) (not_under.1 (mt side.1 ‹_›)).1) holds.argument.below
  have same : (k.form.half value rises keepsBelow).ceiling = k.form.ceiling ∧ k.form.Allows (run.z i) := by
    unfold Form.half at allowed ⊢; split at allowed
    · exact ⟨rfl, allowed.1, by simp [*]⟩
    · exact ⟨rfl, allowed⟩
  exact same.1 ▸ (holds.leads same.2).imp_left (·.half side)

abbrev Box := Array Known

def Run.Within (run : Run R) (p : Precision) (box : Box) : Prop := ∀ i < box.size, box[i]!.Holds p run i

variable {box : Box}

theorem Run.Within.bounded (within : run.Within p box) (isBounded : box[i]!.isBounded) : box[i]!.Bounded p run i := by
  by_cases valid : i < box.size
  · exact (within i valid).bounded isBounded
  · rw [getElem!_neg box i valid] at isBounded; cases isBounded

theorem Run.Within.set (within : run.Within p box) (holds : i < box.size → k.Holds p run i) :
    run.Within p (box.setIfInBounds i k) := by
  intro j valid
  have old := within j (by simpa using valid)
  have valid : j < box.size := by simpa using valid
  by_cases same : i = j
  · subst same; simpa [valid] using holds valid
  · simpa [valid, same, Array.getElem_setIfInBounds] using old

theorem Run.Within.push (within : run.Within p box) (holds : k.Holds p run box.size) : run.Within p (box.push k) := by
  intro j valid
  by_cases earlier : j < box.size
  · have later : j < box.size + 1 := by omega
    simpa [earlier, later, Array.getElem_push] using within j earlier
  · obtain rfl : j = box.size := by simp at valid; omega
    simpa using holds

/-- The same cell, for another precision. -/
def Box.recast (box : Box) (p : Precision) : Box :=
  box.map fun k => { k with coarse := .of p.shift k.hull.up k.hull.down, above := none, below := none }

theorem Run.Within.recast (within : run.Within p box) (q : Precision) : run.Within q (box.recast q) := by
  intro i valid
  have valid : i < box.size := by simpa [Box.recast] using valid
  obtain ⟨argument, leads, bounded⟩ := within i valid
  simp only [Box.recast, getElem!_pos, valid, Array.size_map, Array.getElem_map] at argument leads bounded ⊢
  refine ⟨argument, leads, fun is => ?_⟩
  obtain ⟨fine, related, hull, -⟩ := bounded is
  exact ⟨fine, related, hull, Coarse.of_has hull.2.1 hull.2.2 _, nofun, nofun⟩

def Box.half (box : Box) (p : Precision) (i : Nat) (value : Rat) (rises keepsBelow : Bool) : Box :=
  if box.size ≤ i then box else
  let half := box[i]!.half p value rises keepsBelow
  box.setIfInBounds i half

/-- A run is on one side of a split, whatever the cell. -/
theorem Run.exists_side (run : Run R) (i value rises) :
    ∃ side, ∀ {p box}, run.Within p box → run.Within p (box.half p i value rises side) := by
  open Classical in refine ⟨decide (Under rises (run.z i) (ofRat value)), fun within => ?_⟩
  unfold Box.half; split
  · exact within
  · exact within.set fun valid => (within i valid).half (by simp)

/-- Whether some variable's bounds have crossed. -/
def Box.isEmpty (box : Box) : Bool :=
  (List.range box.size).any fun i => box[i]!.argument.upper < box[i]!.argument.lower || box[i]!.isBounded && box[i]!.hull.up + box[i]!.hull.down < 0

theorem Run.Within.not_empty (within : run.Within p box) : ¬ Box.isEmpty box := by
  simp only [Box.isEmpty, List.any_eq_true, List.mem_range, Bool.or_eq_true, Bool.and_eq_true, decide_eq_true_eq]
  rintro ⟨i, valid, crossed | ⟨isBounded, crossed⟩⟩ <;> have crossed := int_lt (R := R) crossed
  · have := (within i valid).argument.above; have := (within i valid).argument.below
    generalize box[i]! = k at *; clear within; grind only
  · obtain ⟨-, _, _⟩ := (within.bounded isBounded).hull
    generalize box[i]! = k at *; push_casts at crossed; clear within; grind only

end Netproof
