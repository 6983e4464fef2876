import Netproof.Field
/-!
A vector of natural numbers is kept as the digits of one large number. The kernel then adds or
scales a whole vector in one step, and takes a dot product with one multiplication.

Definitions that the kernel runs often use `List.rec` and `Nat.add` directly, which is several
times faster than pattern matching and notation.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {α : Type}

noncomputable def sumBy (f : α → Nat) (list : List α) : Nat :=
  list.rec 0 fun a _ sum => Nat.add (f a) sum

@[simp] theorem sumBy_nil (f : α → Nat) : sumBy f [] = 0 := rfl
@[simp] theorem sumBy_cons (f : α → Nat) (a rest) : sumBy f (a :: rest) = f a + sumBy f rest := rfl

noncomputable def maxBy (f : α → Nat) (list : List α) : Nat :=
  list.rec 0 fun a _ most => Nat.add most (Nat.sub (f a) most)

theorem le_maxBy (f : α → Nat) {a list} (member : a ∈ list) : f a ≤ maxBy f list := by
  induction list with
  | nil => cases member
  | cons b rest ih =>
    show f a ≤ maxBy f rest + (f b - maxBy f rest)
    rcases List.mem_cons.1 member with rfl | later
    · omega
    · have := ih later; omega

/-- `packed` has one digit for each value. The digits add up to `norm`, and their dot product with
the values is `result`. Digits may exceed the base; `norm < base` rules that out. -/
def Packs (base : Nat) : List R → (packed norm : Nat) → (result : R) → Prop
  | [], packed, norm, result => packed = 0 ∧ norm = 0 ∧ result = 0
  | value :: values, packed, norm, result => ∃ digit packed' norm' result',
    packed = digit + base * packed' ∧ norm = digit + norm' ∧ result = (digit : Nat) * value + result' ∧
      Packs base values packed' norm' result'

namespace Packs
variable {base p n q m : Nat} {values : List R} {r s : R}

theorem zero : Packs base values 0 0 0 := by
  induction values with
  | nil => exact ⟨rfl, rfl, rfl⟩
  | cons _ _ ih => exact ⟨0, 0, 0, 0, rfl, rfl, by push_casts; grind, ih⟩

theorem add_scaled (c : Nat) (one : Packs base values p n r) (other : Packs base values q m s) :
    Packs base values (c * p + q) (c * n + m) (c * r + s) := by
  induction values generalizing p n q m r s with
  | nil => obtain ⟨rfl, rfl, rfl⟩ := one; obtain ⟨rfl, rfl, rfl⟩ := other; exact ⟨rfl, rfl, by grind⟩
  | cons _ _ ih =>
    obtain ⟨d, _, _, _, rfl, rfl, rfl, one⟩ := one
    obtain ⟨e, _, _, _, rfl, rfl, rfl, other⟩ := other
    refine ⟨c * d + e, _, _, _, ?_, ?_, ?_, ih one other⟩ <;> clear ih one other
    · grind
    · grind
    · push_casts; grind

theorem single {i : Nat} (inRange : i < values.length) :
    Packs base values (base ^ i) 1 (values.getD i 0) := by
  induction values generalizing i with
  | nil => cases inRange
  | cons _ _ ih =>
    cases i with
    | zero => exact ⟨1, 0, 0, 0, rfl, rfl, by push_casts; grind, zero⟩
    | succ i =>
      exact ⟨0, _, _, _, by rw [Nat.pow_succ', Nat.zero_add], rfl,
        by push_casts; rw [List.getD_cons_succ, Semiring.zero_mul, AddCommMonoid.zero_add],
        ih (Nat.lt_of_succ_lt_succ inRange)⟩

theorem first_digit {value : R} (h : Packs base (value :: values) p n r) (small : n < base) :
    ∃ n' r', n' ≤ n ∧ r = (p % base : Nat) * value + r' ∧ Packs base values (p / base) n' r' := by
  obtain ⟨digit, p', n', r', rfl, rfl, rfl, rest⟩ := h
  rw [Nat.add_mul_mod_self_left, Nat.add_mul_div_left _ _ (by omega),
    Nat.mod_eq_of_lt (by omega), Nat.div_eq_of_lt (by omega), Nat.zero_add]
  exact ⟨n', r', by omega, rfl, rest⟩

end Packs

noncomputable def power (base : Nat) (list : List Nat) : Nat :=
  list.rec 1 fun _ _ power => Nat.mul base power

/-- The list as digits, the first one highest. -/
noncomputable def reversed (base : Nat) (list : List Nat) : Nat :=
  list.rec 0 fun digit rest packed => Nat.add (Nat.mul digit (power base rest)) packed

/-- The dot product is the middle digit of the product with the reversed list. -/
noncomputable def dotProduct (base packed : Nat) (list : List Nat) : Nat :=
  Nat.mod (Nat.div (Nat.mul (Nat.mul base packed) (reversed base list)) (power base list)) base

/-- No digit of that product carries. -/
noncomputable def dotFits (base norm : Nat) (list : List Nat) : Bool :=
  Nat.blt (Nat.mul norm (sumBy id list)) base

theorem reversed_le {base : Nat} (positive : 0 < base) (list) :
    base * reversed base list ≤ sumBy id list * power base list := by
  induction list with
  | nil => exact Nat.le_refl _
  | cons x rest ih =>
    show base * (x * power base rest + reversed base rest) ≤ (x + sumBy id rest) * (base * power base rest)
    have := Nat.mul_le_mul_left (sumBy id rest) (Nat.le_mul_of_pos_left (power base rest) positive)
    grind

theorem product_digits {base p n : Nat} {values : List R} {r offset : R} {list : List Nat}
    (positive : 0 < base) (packs : Packs base values p n r)
    (bounds : Pointwise (fun value (bound : Nat) => value + offset ≤ bound) values list) :
    ∃ low middle high, base * p * reversed base list = low + power base list * (middle + base * high) ∧
      base * low ≤ n * sumBy id list * power base list ∧ middle ≤ n * sumBy id list ∧
      r + offset * n ≤ (middle : Nat) := by
  induction bounds generalizing p n r with
  | nil => obtain ⟨rfl, rfl, rfl⟩ := packs; exact ⟨0, 0, 0, rfl, by simp, by simp, by push_casts; grind⟩
  | @cons value x _ rest bound _ ih =>
    obtain ⟨d, p, n, r, rfl, rfl, rfl, packs⟩ := packs
    obtain ⟨low, middle, high, product, lowSmall, middleSmall, covers⟩ := ih packs
    have tail := Nat.mul_le_mul_left d (reversed_le positive rest)
    clear ih packs
    rw [show reversed base (x :: rest) = x * power base rest + reversed base rest from rfl,
      show power base (x :: rest) = base * power base rest from rfl, sumBy_cons, id]
    generalize power base rest = P, reversed base rest = V, sumBy id rest = S at *
    refine ⟨base * (d * V + low), d * x + middle, p * x + high, ?_, ?_, ?_, ?_⟩
    · clear tail lowSmall middleSmall covers bound; grind
    · have : base * (d * V + low) ≤ (d + n) * (x + S) * P := by
        simp only [Nat.add_mul, Nat.mul_add, Nat.mul_assoc, Nat.mul_left_comm base d] at *; omega
      rw [Nat.mul_left_comm _ base P]; exact Nat.mul_le_mul_left _ this
    · simp only [Nat.add_mul, Nat.mul_add]; omega
    · have := scale_le (nat_nonneg d) bound
      clear tail lowSmall middleSmall product; push_casts; grind

theorem dotProduct_sound {base p n : Nat} {values : List R} {r offset : R} {list : List Nat}
    (packs : Packs base values p n r) (fits : dotFits base n list)
    (bounds : Pointwise (fun value (bound : Nat) => value + offset ≤ bound) values list) :
    r + offset * n ≤ (dotProduct base p list : Nat) := by
  have fits : n * sumBy id list < base := by simpa [dotFits] using fits
  obtain ⟨low, middle, high, product, lowSmall, middleSmall, covers⟩ :=
    product_digits (by omega) packs bounds
  have positive : 0 < power base list :=
    list.rec Nat.one_pos fun _ _ ih => Nat.mul_pos (show 0 < base by omega) ih
  have : low < power base list :=
    Nat.lt_of_mul_lt_mul_left (Nat.lt_of_le_of_lt lowSmall (Nat.mul_lt_mul_of_pos_right fits positive))
  show _ ≤ ((base * p * reversed base list / power base list % base : Nat) : R)
  rwa [product, Nat.add_mul_div_left _ _ positive, Nat.div_eq_of_lt this, Nat.zero_add,
    Nat.add_mul_mod_self_left, Nat.mod_eq_of_lt (by omega)]

end Netproof
