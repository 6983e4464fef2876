import Netproof.Statement.Regions
/-! Facts about ordered fields that core does not state. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Push casts from `Nat` and `Int` down to the leaves. -/
macro "push_casts" place:(Lean.Parser.Tactic.location)? : tactic =>
  `(tactic| simp only [Ring.intCast_add, Ring.intCast_sub, Ring.intCast_mul, Ring.intCast_neg,
    Ring.intCast_natCast, Ring.intCast_zero, Ring.intCast_one, Semiring.natCast_add,
    Semiring.natCast_mul, Semiring.natCast_zero, Semiring.natCast_one] $[$place]?)

theorem int_le {a b : Int} (h : a ≤ b) : (a : R) ≤ (b : R) := by
  have := OrderedRing.nonneg_intCast_of_nonneg (R := R) (b - a) (by omega)
  push_casts at this; grind

theorem int_lt {a b : Int} (h : a < b) : (a : R) < (b : R) := by
  have := OrderedRing.pos_intCast_of_pos (R := R) (b - a) (by omega)
  push_casts at this; grind

theorem nat_le {a b : Nat} (h : a ≤ b) : (a : R) ≤ (b : R) :=
  OrderedRing.natCast_le_natCast_of_le a b h

theorem nat_nonneg (a : Nat) : (0 : R) ≤ (a : R) := OrderedRing.natCast_nonneg

theorem nat_pos {a : Nat} (h : 0 < a) : (0 : R) < (a : R) := OrderedRing.pos_natCast_of_pos a h

theorem le_toNat (a : Int) : (a : R) ≤ (a.toNat : R) := by
  have := int_le (R := R) (Int.self_le_toNat a)
  rwa [Ring.intCast_natCast] at this

theorem scale_le {a b c : R} (hc : 0 ≤ c) (h : a ≤ b) : c * a ≤ c * b :=
  OrderedRing.mul_le_mul_of_nonneg_left h hc

theorem scale_lt {a b c : R} (hc : 0 < c) (h : a < b) : c * a < c * b :=
  (Field.IsOrdered.mul_lt_mul_iff_of_pos_left hc).2 h

theorem scale_le_iff {a b c : R} (hc : 0 < c) : c * a ≤ c * b ↔ a ≤ b :=
  Field.IsOrdered.mul_le_mul_iff_of_pos_left hc

theorem magnitude_le {a b : R} : magnitude a ≤ b ↔ a ≤ b ∧ -a ≤ b := by
  unfold magnitude; grind

theorem le_magnitude (a : R) : a ≤ magnitude a ∧ -a ≤ magnitude a := by
  unfold magnitude; grind

theorem magnitude_scale {c : R} (hc : 0 ≤ c) (a : R) : magnitude (c * a) = c * magnitude a := by
  have flip (b : R) (h : b ≤ 0) : magnitude b = -b := by unfold magnitude; grind
  rcases Std.le_total (a := 0) (b := a) with sign | sign
  · rw [magnitude, magnitude, if_pos sign, if_pos (OrderedRing.mul_nonneg hc sign)]
  · rw [flip a sign, flip _ (OrderedRing.mul_nonpos_of_nonneg_of_nonpos hc sign), Ring.mul_neg]

theorem magnitude_nonneg (a : R) : 0 ≤ magnitude a := by unfold magnitude; grind only

theorem magnitude_neg (a : R) : magnitude (-a) = magnitude a := by unfold magnitude; grind only

theorem magnitude_mul (a b : R) : magnitude (a * b) = magnitude a * magnitude b := by
  rcases Std.le_total (a := 0) (b := a) with sign | sign
  · rw [magnitude_scale sign, show magnitude a = a from if_pos sign]
  · have flipped : 0 ≤ -a := OrderedAdd.neg_nonneg_iff.2 sign
    rw [← magnitude_neg, ← magnitude_neg a, ← Ring.neg_mul, magnitude_scale flipped,
      show magnitude (-a) = -a from if_pos flipped]

theorem square_nonneg (a : R) : 0 ≤ a * a := by
  have := OrderedRing.sq_nonneg (a := a); grind only

theorem le_of_square_le {a b : R} (nonneg : 0 ≤ b) (squares : a * a ≤ b * b) : a ≤ b := by
  apply Classical.byContradiction; intro greater
  have := OrderedRing.mul_pos (show 0 < a - b by grind only) (show 0 < a + b by grind only)
  grind only

theorem den_pos (q : Rat) : (0 : R) < (q.den : R) := nat_pos q.den_pos

theorem den_mul_ofRat (q : Rat) : (q.den : R) * ofRat q = (q.num : R) := by
  have := den_pos (R := R) q
  unfold ofRat; grind

theorem ofRat_mkRat (n : Int) {d : Nat} (hd : d ≠ 0) : (d : R) * ofRat (mkRat n d) = (n : R) := by
  have cross := (Rat.mkRat_eq_iff (mkRat n d).den_nz hd).1 (Rat.mkRat_self (mkRat n d))
  have cross := congrArg (fun k : Int => (k : R)) cross
  push_casts at cross
  have := den_mul_ofRat (R := R) (mkRat n d)
  have : ((mkRat n d).den : R) ≠ 0 := Preorder.ne_of_gt (den_pos _)
  generalize mkRat n d = q at *
  grind

theorem ofRat_add (a b : Rat) : (ofRat (a + b) : R) = ofRat a + ofRat b := by
  have h := ofRat_mkRat (R := R) (a.num * b.den + b.num * a.den) (Nat.mul_ne_zero a.den_nz b.den_nz)
  rw [← Rat.add_def'] at h
  push_casts at h
  have := den_mul_ofRat (R := R) a; have := den_mul_ofRat (R := R) b
  have := Preorder.ne_of_gt (den_pos (R := R) a); have := Preorder.ne_of_gt (den_pos (R := R) b)
  grind

theorem ofRat_mul (a b : Rat) : (ofRat (a * b) : R) = ofRat a * ofRat b := by
  have h := ofRat_mkRat (R := R) (a.num * b.num) (Nat.mul_ne_zero a.den_nz b.den_nz)
  rw [← Rat.mul_def'] at h
  push_casts at h
  have := den_mul_ofRat (R := R) a; have := den_mul_ofRat (R := R) b
  have := Preorder.ne_of_gt (den_pos (R := R) a); have := Preorder.ne_of_gt (den_pos (R := R) b)
  grind

theorem ofRat_int (n : Int) : (ofRat (@Int.cast Rat Rat.instIntCast n) : R) = (n : R) := by
  show (n : R) / ((1 : Nat) : R) = _
  push_casts; grind

theorem ofRat_nat (n : Nat) : (ofRat (@Nat.cast Rat Rat.instNatCast n) : R) = (n : R) :=
  (ofRat_int n).trans (Ring.intCast_natCast n)

theorem ofRat_ofNat (n : Nat) : (ofRat (no_index (OfNat.ofNat n)) : R) = OfNat.ofNat n :=
  (ofRat_nat n).trans (Semiring.natCast_eq_ofNat n)

theorem ofRat_neg (a : Rat) : (ofRat (-a) : R) = -ofRat a := by
  have := ofRat_add (R := R) (-a) a
  rw [Rat.neg_add_cancel, ofRat_ofNat] at this; grind

theorem ofRat_sub (a b : Rat) : (ofRat (a - b) : R) = ofRat a - ofRat b := by
  rw [Rat.sub_eq_add_neg, ofRat_add, ofRat_neg]; grind

theorem ofRat_div (a b : Rat) : (ofRat (a / b) : R) = ofRat a / ofRat b := by
  rw [Rat.div_def, ofRat_mul, Field.div_eq_mul_inv]; congr 1
  by_cases h : b = 0
  · rw [h, Rat.inv_zero, ofRat_ofNat, Field.inv_zero]
  · apply Field.eq_inv_of_mul_eq_one
    rw [← ofRat_mul, Rat.inv_mul_cancel b h, ofRat_ofNat]

theorem ofRat_le {a b : Rat} : (ofRat a : R) ≤ ofRat b ↔ a ≤ b := by
  have nonneg (q : Rat) : (0 : R) ≤ ofRat q ↔ 0 ≤ q := by
    rw [← scale_le_iff (den_pos q), den_mul_ofRat, Semiring.mul_zero, ← Rat.num_nonneg,
      ← Ring.intCast_zero]
    exact ⟨OrderedRing.le_of_intCast_le_intCast _ _, int_le⟩
  rw [Rat.le_iff_sub_nonneg, ← nonneg, ofRat_sub, OrderedAdd.sub_nonneg_iff]

theorem ofRat_lt {a b : Rat} : (ofRat a : R) < ofRat b ↔ a < b := by
  have := ofRat_le (R := R) (a := b) (b := a); grind

theorem ofRat_abs (a : Rat) : (ofRat a.abs : R) = magnitude (ofRat a) := by
  have := ofRat_le (R := R) (a := 0) (b := a)
  rw [ofRat_ofNat] at this
  unfold Rat.abs magnitude; simp only [this]; split <;> simp only [ofRat_neg]

theorem ofRat_self (q : Rat) : (ofRat q : Rat) = q :=
  (Rat.mkRat_eq_div q.num q.den).symm.trans q.mkRat_self

/-- Push `ofRat` down to the leaves. -/
macro "push_ofRat" place:(Lean.Parser.Tactic.location)? : tactic =>
  `(tactic| simp only [ofRat_add, ofRat_sub, ofRat_mul, ofRat_div, ofRat_neg, ofRat_int, ofRat_nat,
    ofRat_ofNat, ofRat_abs] $[$place]?)

variable {α β : Type}

theorem total_append (f : α → R) (one other) : total f (one ++ other) = total f one + total f other := by
  induction one with
  | nil => exact (AddCommMonoid.zero_add _).symm
  | cons _ _ ih => simp only [List.cons_append, total, ih, Semiring.add_assoc]

theorem total_perm (f : α → R) {one other : List α} (same : one.Perm other) :
    total f one = total f other := by
  induction same <;> (try simp only [total]) <;> grind only

theorem total_map (f : β → R) (g : α → β) (list) : total f (list.map g) = total (f <| g ·) list := by
  induction list <;> simp only [List.map, total, *]

theorem total_congr {f g : α → R} {list} (same : ∀ a ∈ list, f a = g a) :
    total f list = total g list := by
  rw [← total_map (fun a => a) f, ← total_map (fun a => a) g, List.map_congr_left same]

theorem total_scale (c : R) (f : α → R) (list) : total (c * f ·) list = c * total f list := by
  induction list <;> simp only [total] <;> grind only

theorem pointwise_iff {related : α → β → Prop} {as bs} : Pointwise related as bs ↔
    as.length = bs.length ∧ ∀ i (ha : i < as.length) (hb : i < bs.length), related as[i] bs[i] := by
  constructor
  · intro pointwise
    induction pointwise with
    | nil => exact ⟨rfl, nofun⟩
    | cons first _ ih =>
      exact ⟨congrArg (· + 1) ih.1, fun | 0, _, _ => first | i + 1, _, _ => ih.2 i _ _⟩
  · rintro ⟨length, each⟩
    induction as generalizing bs with
    | nil => rw [List.eq_nil_of_length_eq_zero length.symm]; exact .nil
    | cons _ _ ih =>
      cases bs with
      | nil => cases length
      | cons _ _ =>
        exact .cons (each 0 (Nat.succ_pos _) (Nat.succ_pos _)) (ih (Nat.succ.inj length)
          fun i ha hb => each (i + 1) (Nat.succ_lt_succ ha) (Nat.succ_lt_succ hb))

theorem nonzero_mul (a b : R) : nonzero (a * b) = nonzero a * nonzero b := by
  have := Field.of_mul_eq_zero (a := a) (b := b)
  unfold nonzero; grind only

theorem dot_eq_total (terms) (values : List R) :
    dot terms values = total (fun term => ofRat term.2 * values.getD term.1 0) terms := by
  induction terms with
  | nil => rfl
  | cons _ _ ih => exact congrArg _ ih

theorem total_le {f g : α → R} {list} (each : ∀ a ∈ list, f a ≤ g a) : total f list ≤ total g list := by
  induction list with
  | nil => exact Std.le_refl _
  | cons _ _ ih => exact OrderedAdd.add_le_add (each _ (.head _)) (ih fun _ is => each _ (.tail _ is))

theorem total_add (f g : α → R) (list) : total (fun a => f a + g a) list = total f list + total g list := by
  induction list <;> simp only [total] <;> grind only

theorem total_nonneg {f : α → R} {list} (each : ∀ a ∈ list, 0 ≤ f a) : 0 ≤ total f list := by
  have := total_le (f := (0 * f ·)) (g := f) (list := list) fun a is => by rw [Semiring.zero_mul]; exact each a is
  rwa [total_scale, Semiring.zero_mul] at this

theorem magnitude_zero : magnitude (0 : R) = 0 := if_pos (Std.le_refl _)

theorem magnitude_mul_le {a b r s : R} (first : magnitude a ≤ r) (second : magnitude b ≤ s) :
    magnitude (a * b) ≤ r * s :=
  magnitude_mul a b ▸ Std.le_trans (OrderedRing.mul_le_mul_of_nonneg_right first (magnitude_nonneg b))
    (scale_le (Std.le_trans (magnitude_nonneg a) first) second)

theorem magnitude_int (a : Int) : magnitude (a : R) = (a.natAbs : R) := by
  have := nat_nonneg (R := R) a.natAbs
  rcases Int.natAbs_eq a with same | same <;> have same := congrArg (Int.cast (R := R)) same <;>
    push_casts at same <;> generalize (a.natAbs : R) = size at * <;> rw [same, magnitude] <;> grind only

theorem nonzero_between (a : R) : 0 ≤ nonzero a ∧ nonzero a ≤ 1 := by unfold nonzero; grind only

theorem ofRat_ofInt (a : Int) : (ofRat (Rat.ofInt a) : R) = a := ofRat_int a

theorem ofRat_ofNatural (n : Nat) : (ofRat (Rat.ofInt n) : R) = n := (ofRat_ofInt _).trans (Ring.intCast_natCast _)

theorem nonneg_ofRat {q : Rat} (nonneg : 0 ≤ q) : (0 : R) ≤ ofRat q := ofRat_ofNat (R := R) 0 ▸ ofRat_le.2 nonneg

theorem pos_ofRat {q : Rat} (positive : 0 < q) : (0 : R) < ofRat q := ofRat_ofNat (R := R) 0 ▸ ofRat_lt.2 positive

theorem le_min_int {x : R} {a b : Int} (first : x ≤ (a : R)) (second : x ≤ (b : R)) : x ≤ ((min a b : Int) : R) := by
  rw [Int.min_def]; split <;> assumption

theorem max_le_int {x : R} {a b : Int} (first : (a : R) ≤ x) (second : (b : R) ≤ x) : ((max a b : Int) : R) ≤ x := by
  rw [Int.max_def]; split <;> assumption

def divideUp (a : Int) (b : Nat) : Int := -(-a / b)

theorem le_divideUp {x : R} {a : Int} {b : Nat} (positive : 0 < b) (below : b * x ≤ (a : R)) :
    x ≤ (divideUp a b : R) := by
  have := Int.mul_ediv_self_le (x := -a) (k := b) (by omega)
  have := int_le (R := R) (show a ≤ b * divideUp a b by rw [divideUp, Int.mul_neg]; omega)
  push_casts at this
  exact (scale_le_iff (nat_pos positive)).1 (Std.le_trans below this)

/-- A quotient that is rounded down, in the field. -/
theorem quotient_near (a : Int) {b : Nat} (positive : 0 < b) :
    b * ((a / b : Int) : R) ≤ a ∧ (a : R) ≤ b * ((a / b : Int) : R) + b := by
  have low := int_le (R := R) (Int.mul_ediv_self_le (x := a) (k := b) (by omega))
  have high := int_le (R := R) (Int.le_of_lt (Int.lt_mul_ediv_self_add (x := a) (k := b) (by omega)))
  push_casts at low high; exact ⟨low, high⟩

theorem quotient_le {x : R} {a : Int} {b : Nat} (positive : 0 < b) (above : (a : R) ≤ b * x) : ((a / b : Int) : R) ≤ x :=
  (scale_le_iff (nat_pos positive)).1 (Std.le_trans (quotient_near a positive).1 above)

end Netproof
