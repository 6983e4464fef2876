import Netproof.Direct.Box
import Netproof.Rounding.Order
/-!
Bounds on a binary32 sum that go term by term, in rationals. They hold a claim that has no slack, and keep
a sum of squares in the domain of a root.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

def sumOfAll (list : List Rat) : Rat := list.foldr (· + ·) 0

/-- A lower bound on a rounded sum, from lower bounds on its summands. -/
def leastSum (extra : Nat) (blur : Rat) (floors : List Rat) : Rat :=
  let k := Rat.ofInt (floors.length + extra : Nat)
  let mass := sumOfAll (floors.map Rat.abs)
  let first : Int := mass.num.natAbs.log2 - mass.den.log2 - 25
  [first, first + 1, first + 2, first + 3, 200].foldr
    (init := sumOfAll floors - k * (mass + k * (2 ^ 24 * underflow extra)) / (16777216 - k) - blur) fun e best =>
    let e := max e (-149)
    let grain := pow2 e
    let steps := floors.map fun least => (least / grain).floor
    if blur = 0 ∧ (steps.map Int.natAbs).sum ≤ (if extra = 0 then 2 ^ 24 else 0) then max best (Rat.ofInt steps.sum * grain) else best

theorem Sums.least {extra blur} {summands : List R} {z sign : R} {floors : List Rat} (sums : Sums extra blur summands z)
    (either : sign = 1 ∨ sign = -1) (bounds : Pointwise (fun least t => ofRat least ≤ sign * t) floors summands)
    (short : floors.length + extra ≤ 2 ^ 23) : ofRat (leastSum extra blur floors) ≤ sign * z := by
  unfold leastSum; dsimp only
  generalize [_, _, _, _, (200 : Int)] = exponents
  induction exponents with
  | cons e _ ih =>
    rw [List.foldr_cons]
    by_cases exact : blur = 0 ∧ ((floors.map fun least => (least / pow2 (max e (-149))).floor).map Int.natAbs).sum ≤ (if extra = 0 then 2 ^ 24 else 0)
    rotate_left
    · rwa [if_neg exact]
    rw [if_pos exact, Rat.max_def]; generalize List.foldr _ _ _ = best at ih ⊢; split
    rotate_left
    · exact ih
    rw [ofRat_mul, ofRat_ofInt]
    refine sums.2 exact.1 sign either _ _ (Int.le_max_right _ _) exact.2 ?_
    simp only [pointwise_iff, List.length_map, List.getElem_map] at bounds ⊢
    refine bounds.imp_right fun each i a b => Std.le_trans ?_ (each i a b)
    have positive := pow2_pos (max e (-149))
    rw [← ofRat_ofInt, ← ofRat_mul, ofRat_le]
    exact Rat.le_trans (Rat.mul_le_mul_of_nonneg_right (Rat.floor_le _) (Rat.le_of_lt positive))
      (Std.le_of_eq (Rat.div_mul_cancel (Rat.ne_of_gt positive)))
  | nil =>
    have few : total nonzero summands ≤ (floors.length : R) := by
      clear sums short; induction bounds with
      | nil => exact nat_nonneg _
      | cons _ _ ih => rw [total, List.length_cons, Semiring.natCast_succ, Semiring.add_comm]; exact OrderedAdd.add_le_add ih (nonzero_between _).2
    have error := sums.1 (floors.length + extra) (by rw [Semiring.natCast_add]; exact OrderedAdd.add_le_left few _) short
    have modest : ((floors.length + extra : Nat) : R) ≤ 8388608 := Semiring.natCast_eq_ofNat (α := R) 8388608 ▸ nat_le short
    have nonneg := nat_nonneg (R := R) (floors.length + extra)
    generalize 2 ^ 24 * underflow extra = tiny at *
    simp only [List.foldr_nil, ofRat_sub, ofRat_div, ofRat_mul, ofRat_add, ofRat_ofNatural, ofRat_ofNat]
    generalize ((floors.length + extra : Nat) : R) = k at *
    have each : (16777216 - k) * ofRat (sumOfAll floors) - k * ofRat (sumOfAll (floors.map Rat.abs)) ≤
        (16777216 - k) * (sign * total id summands) - k * total magnitude summands := by
      clear sums short few error; induction bounds with
      | nil => simp only [sumOfAll, List.map, List.foldr, total, ofRat_ofNat]; clear either; grind only
      | @cons least t _ _ bound _ ih =>
        have := scale_le nonneg (show magnitude t ≤ magnitude (ofRat least) + (sign * t - ofRat least) by
          clear ih; rcases either with rfl | rfl <;> unfold magnitude <;> grind only)
        have := scale_le (show 0 ≤ 16777216 - 2 * k by clear ih either this; grind only) bound
        simp only [sumOfAll, List.map, List.foldr, total, ofRat_add, ofRat_abs, id] at ih ⊢; clear either; grind only
    have room : 0 < 16777216 - k := by clear sums short few error each either; grind only
    have apart := scale_le (Preorder.le_of_lt room) (show sign * total id summands - sign * z ≤ magnitude (z - total id summands) by
      have := le_magnitude (z - total id summands); clear sums short few error each; rcases either with rfl | rfl <;> grind only)
    have cancel := Field.div_mul_cancel (x := k * (ofRat (sumOfAll (floors.map Rat.abs)) + k * ofRat tiny)) (Preorder.ne_of_gt room)
    generalize k * (ofRat (sumOfAll (floors.map Rat.abs)) + k * ofRat tiny) / (16777216 - k) = share at *
    have := Std.le_of_eq cancel.symm
    rw [← scale_le_iff room]; clear sums short few either cancel; grind only

/-- Lower bounds on the summands, or with `flip` on their negatives. -/
def Equation.floors (e : Equation) (box : Box) (grid : Nat) (flip : Bool) : List Rat :=
  let signed (q : Rat) := if flip then -q else q
  e.terms.map (fun t => signed t.2 * mkRat (if 0 ≤ signed t.2 then -box[t.1]!.hull.down else box[t.1]!.hull.up) grid) ++
  e.pairs.map (fun p =>
    let (a, b) := (box[p.1]!.hull, box[p.2]!.hull)
    mkRat (-if flip then mostProduct (-a.down) a.up (-b.down) b.up else mostProduct (-a.up) a.down (-b.down) b.up) (grid * grid)) ++
  [signed e.bias]

theorem Pointwise.append {α β : Type} {related : α → β → Prop} {as bs cs ds} (first : Pointwise related as bs)
    (second : Pointwise related cs ds) : Pointwise related (as ++ cs) (bs ++ ds) := by
  induction first with
  | nil => exact second
  | cons head _ ih => exact .cons head ih

theorem Pointwise.of_maps {α β γ : Type} {related : α → β → Prop} {f : γ → α} {g : γ → β} {list : List γ}
    (each : ∀ c ∈ list, related (f c) (g c)) : Pointwise related (list.map f) (list.map g) := by
  induction list with
  | nil => exact .nil
  | cons _ _ ih => exact .cons (each _ (.head _)) (ih fun _ is => each _ (.tail _ is))

theorem Equation.forall_reads {e : Equation} {P : Nat → Prop} :
    (∀ j ∈ e.reads, P j) ↔ (∀ t ∈ e.terms, P t.1) ∧ ∀ p ∈ e.pairs, P p.1 ∧ P p.2 := by
  simp only [reads, List.forall_mem_append, List.forall_mem_map, imp_and, _root_.forall_and, and_assoc]

theorem Equation.floors_sound {e : Equation} {run : Run R} {p box} (within : run.Within p box) (positive : 0 < run.grid)
    (reads : ∀ j ∈ e.reads, box[j]!.isBounded) (flip : Bool) :
    Pointwise (fun least t => ofRat least ≤ (if flip then -1 else 1) * t) (e.floors box run.grid flip) (e.summands run.value) := by
  obtain ⟨terms, pairs⟩ := Equation.forall_reads.1 reads
  have signed (q : Rat) : (ofRat (if flip then -q else q) : R) = (if flip then -1 else 1) * ofRat q := by
    cases flip <;> simp [ofRat_neg, Ring.neg_mul, Semiring.one_mul]
  refine ((Pointwise.of_maps fun t is => ?_).append (.of_maps fun p is => ?_)).append (.cons (Std.le_of_eq (signed _)) .nil)
  · obtain ⟨-, up, down⟩ := (within.bounded (terms t is)).hull
    rw [← Semiring.mul_assoc, ← signed, ofRat_mul]; dsimp only
    by_cases sign : 0 ≤ if flip then -t.2 else t.2 <;> simp only [sign, if_true, if_false]
    · refine scale_le (nonneg_ofRat ‹_›) ((scale_le_iff (nat_pos positive)).1 ?_)
      rw [ofRat_mkRat _ (by omega), Ring.intCast_neg]; exact OrderedAdd.neg_le_iff.1 down
    · refine OrderedRing.mul_le_mul_of_nonpos_left ((scale_le_iff (nat_pos positive)).1 ?_)
        (ofRat_ofNat (R := R) 0 ▸ ofRat_le.2 (Rat.le_of_lt (Rat.not_le.1 ‹_›)))
      rw [ofRat_mkRat _ (by omega)]; exact up
  have ends {j : Nat} (isBounded : box[j]!.isBounded) := (within.bounded isBounded).hull.ends
  have up := le_mostProduct (ends (pairs p is).1).1 (ends (pairs p is).2).1
  have down := le_mostProduct (ends (pairs p is).1).2 (ends (pairs p is).2).1
  have area := Nat.mul_pos positive positive
  rw [← scale_le_iff (nat_pos area), ofRat_mkRat _ (by omega)]; simp only [Run.h] at up down
  clear signed terms pairs reads within ends
  cases flip <;> simp only [if_true, Bool.false_eq_true, if_false] <;> push_casts <;> grind only

end Netproof
