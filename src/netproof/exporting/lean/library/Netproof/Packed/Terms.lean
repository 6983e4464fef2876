import Netproof.Terms
import Netproof.Packed.Packing
/-! Linear forms with integer coefficients. Packed, a variable has two digits, called lanes: one
for a positive coefficient and one for a negative. Positions count back from the latest variable. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {α β : Type}

noncomputable def lanes (first second : α → β) (list : List α) : List β :=
  list.rec [] fun a _ rest => first a :: second a :: rest

theorem lanes_cons (f g : α → β) (a rest) : lanes f g (a :: rest) = f a :: g a :: lanes f g rest := rfl

noncomputable def lane (position : Nat) (second : Bool) : Nat :=
  Nat.add (Nat.mul 2 position) (second.rec 0 1)

theorem lanes_get (f g : R → R) {values : List R} {i} (inRange : i < values.length) (second) :
    lane i second < (lanes f g values).length ∧ (lanes f g values).getD (lane i second) 0 =
      if second then g (values.getD i 0) else f (values.getD i 0) := by
  induction values generalizing i with
  | nil => cases inRange
  | cons _ _ ih =>
    cases i with
    | zero => cases second <;> simp [lanes_cons, lane]
    | succ i =>
      have next : lane (i + 1) second = lane i second + 2 := by simp [lane]; omega
      simpa [next, lanes_cons] using ih (Nat.lt_of_succ_lt_succ inRange)

/-- Put `size` of each term in the lane that `second` chooses. Lanes are `width` bits wide. -/
noncomputable def pack (width : Nat) (size : Term → Nat) (second : Term → Bool) (terms : List Term) : Nat :=
  sumBy (fun t => Nat.shiftLeft (size t) (Nat.mul width (lane t.position (second t)))) terms

theorem pack_packs {terms} {values : List R} (inRange : InRange terms values.length)
    (width size second) (f g : R → R) :
    Packs (2 ^ width) (lanes f g values) (pack width size second terms) (sumBy size terms)
      (total (fun t => (size t : Nat) *
        if second t then g (values.getD t.position 0) else f (values.getD t.position 0)) terms) := by
  induction terms with
  | nil => exact .zero
  | cons t rest ih =>
    obtain ⟨valid, value⟩ := lanes_get f g (inRange t List.mem_cons_self) (second t)
    have := (Packs.single (base := 2 ^ width) valid).add_scaled (size t)
      (ih fun t member => inRange t (List.mem_cons_of_mem _ member))
    rw [value, Nat.mul_one, ← Nat.pow_mul, ← Nat.shiftLeft_eq] at this
    exact this

/-- The value of the linear form. -/
def linear (terms : List Term) (values : List R) : R :=
  total (fun t => t.weight * values.getD t.position 0) terms

noncomputable def norm (terms : List Term) : Nat := sumBy Term.size terms
noncomputable def plus (width : Nat) (terms : List Term) : Nat := pack width Term.size Term.negative terms
noncomputable def minus (width : Nat) (terms : List Term) : Nat :=
  pack width Term.size (fun t => t.negative.rec true false) terms

/-- The lanes against which a packed linear form has its value. -/
noncomputable def signed (values : List R) : List R := lanes id (-·) values

theorem plus_packs {terms} {values : List R} (inRange : InRange terms values.length) (width) :
    Packs (2 ^ width) (signed values) (plus width terms) (norm terms) (linear terms values) := by
  refine cast (congrArg (Packs _ _ _ _ <| total · terms) ?_) (pack_packs inRange width _ _ id (-·))
  funext t; simp only [Term.weight, id]; grind

theorem minus_packs {terms} {values : List R} (inRange : InRange terms values.length) (width) :
    Packs (2 ^ width) (signed values) (minus width terms) (norm terms) (-linear terms values) := by
  refine cast (congrArg (Packs _ _ _ _ ·) ?_) (pack_packs inRange width _ _ id (-·))
  clear inRange
  induction terms with
  | nil => simp only [linear, total]; grind
  | cons t rest ih =>
    simp only [linear, total] at ih ⊢
    rw [ih]; clear ih
    obtain ⟨_, _ | _, _⟩ := t <;> simp [Term.weight] <;> grind

noncomputable def Term.present (t : Term) : Nat := Nat.sub 1 (Nat.sub 1 t.size)

/-- The sum of the sizes of the products. -/
noncomputable def mass (terms : List Term) (values : List R) : R :=
  total (fun t => (t.size : R) * magnitude (values.getD t.position 0)) terms

/-- The number of products that are not zero. -/
noncomputable def products (terms : List Term) (values : List R) : R :=
  total (fun t => (t.present : R) * nonzero (values.getD t.position 0)) terms

end Netproof
