import Netproof.Packed.Cell
/-!
The proof rule: an upper bound on a linear form over a cell, from any multipliers.

Walk back from the latest variable. If it has the coefficient `g` and the multiplier `m`, then
`g·h = (g·h - m·sum) + m·sum`. The bracket is bounded at a corner, and `m·sum` is handed on to the
earlier variables.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- The rest of the walk, given the packed form, its norm, the packed multipliers, the gains so
far, and the sums of `|g|` and `|m|` so far, with which the offsets are taken off again. -/
abbrev Walk := (form norm multipliers gain gs ms : Nat) → Bool

/-- Pass one variable, where `g` and `m` are sizes and the functions stand for their signs. -/
noncomputable def pass (s : Scale) (e : Entry) (next : Walk) (g m : Nat) (ofH ofSum : Gains → Nat)
    (row : Nat) : Walk := fun form norm multipliers gain gs ms =>
  next (Nat.add (Nat.mul m row) form) (Nat.add (Nat.mul m (Netproof.norm e.node.terms)) norm) multipliers
    (Nat.add gain (maxBy (fun c => Nat.add (Nat.mul g (ofH c)) (Nat.mul m (ofSum c))) (e.gains s)))
    (Nat.add gs g) (Nat.add ms m)

/-- A multiplier's `code` is twice its size, plus 1 if it is negative. -/
noncomputable def passWithCode (s : Scale) (e : Entry) (next : Walk) (code g : Nat) (ofH : Gains → Nat) :
    Walk :=
  (Nat.beq (Nat.mod code 2) 0).rec
    (pass s e next g (Nat.div code 2) ofH Gains.more (minus s.width e.node.terms))
    (pass s e next g (Nat.div code 2) ofH Gains.less (plus s.width e.node.terms))

/-- A variable that is always zero and has no multiplier costs nothing. -/
noncomputable def visit (s : Scale) (e : Entry) (next : Walk) (code positive negative : Nat) : Walk :=
  (Nat.beq (Nat.add code (e.size s)) 0).rec
    ((Nat.ble negative positive).rec
      (passWithCode s e next code (Nat.sub negative positive) Gains.down)
      (passWithCode s e next code (Nat.sub positive negative) Gains.up))
    next

noncomputable def walk (s : Scale) (limit : Int) (cell : Cell) : Walk :=
  cell.rec
    (fun _ norm _ gain gs ms => Nat.blt norm s.base &&
      decide ((gain : Int) ≤ limit + (Nat.add (Nat.mul gs s.offset) (Nat.mul ms s.sumOffset) : Nat)))
    fun e _ next form norm multipliers =>
      visit s e next (Nat.mod multipliers s.digit) (Nat.mod form s.base)
        (Nat.mod (Nat.div form s.base) s.base) (Nat.div (Nat.div form s.base) s.base) norm
        (Nat.div multipliers s.digit)

/-- Whether the rule shows that the packed form is at most `limit` on the cell. -/
noncomputable def ruleShows (s : Scale) (cell : Cell) (form norm multipliers : Nat) (limit : Int) : Bool :=
  walk s limit cell form norm multipliers 0 0 0

/-- What acceptance by a walk means: no lane overflowed, and the form is bounded. Here `lanes` are
the values that remain, and `owed` is what the variables already passed contribute. -/
def Walk.Sound (next : Walk) (s : Scale) (limit : Int) (lanes : List R) (owed : R) : Prop :=
  ∀ form norm multipliers gain gs ms, next form norm multipliers gain gs ms → norm < s.base ∧
    ∀ n r, n ≤ norm → Packs s.base lanes form n r →
      owed + r + gain - gs * s.offset - ms * s.sumOffset ≤ (limit : R)

variable {s : Scale} {e : Entry} {v : Value R} {earlier : List (Value R)} {limit : Int} {next : Walk}

theorem pass_sound (holds : e.Holds s earlier v)
    (sound : next.Sound s limit (signed (heights earlier)) 0) (g m : Nat) {ofH ofSum row} {σ τ : R}
    (signH : (ofH = Gains.up ∧ σ = 1) ∨ (ofH = Gains.down ∧ σ = -1))
    (signSum : (ofSum = Gains.less ∧ τ = 1) ∨ (ofSum = Gains.more ∧ τ = -1))
    (packs : Packs s.base (signed (heights earlier)) row (norm e.node.terms)
      (τ * linear v.node.terms (heights earlier))) :
    (pass s e next g m ofH ofSum row).Sound s limit (signed (heights earlier)) (σ * g * v.h) := by
  intro form norm multipliers gain gs ms accepted
  obtain ⟨small, bounded⟩ := sound _ _ _ _ _ _ accepted
  refine ⟨Nat.lt_of_le_of_lt (Nat.le_add_left _ _) small, fun n r fewer rest => ?_⟩
  have bounded := bounded _ _ (Nat.add_le_add_left fewer _) (packs.add_scaled m rest)
  obtain ⟨c, member, h, sum, up, down, more, less, best⟩ := holds.gains (σ * g) (τ * m)
  have most := nat_le (R := R)
    (le_maxBy (fun c => Nat.add (Nat.mul g (ofH c)) (Nat.mul m (ofSum c))) member)
  have first : σ * h + s.offset ≤ (ofH c : Nat) := by
    rcases signH with ⟨rfl, rfl⟩ | ⟨rfl, rfl⟩ <;> grind only
  have second : -τ * sum + s.sumOffset ≤ (ofSum c : Nat) := by
    rcases signSum with ⟨rfl, rfl⟩ | ⟨rfl, rfl⟩ <;> grind only
  have := scale_le (nat_nonneg g) first; have := scale_le (nat_nonneg m) second
  generalize maxBy _ (e.gains s) = worst at most bounded
  simp only [Nat.add_eq, Nat.mul_eq] at most bounded
  push_casts at most bounded
  clear sound accepted small signH signSum up down more less
  grind only

theorem passWithCode_sound (holds : e.Holds s earlier v)
    (sound : next.Sound s limit (signed (heights earlier)) 0) (code g : Nat) {ofH} {σ : R}
    (signH : (ofH = Gains.up ∧ σ = 1) ∨ (ofH = Gains.down ∧ σ = -1)) :
    (passWithCode s e next code g ofH).Sound s limit (signed (heights earlier)) (σ * g * v.h) := by
  unfold passWithCode
  cases Nat.beq (Nat.mod code 2) 0
  · refine pass_sound holds sound _ _ signH (.inr ⟨rfl, rfl⟩) ?_
    rw [holds.node, Ring.neg_mul, Semiring.one_mul]; exact minus_packs holds.follows.inRange _
  · refine pass_sound holds sound _ _ signH (.inl ⟨rfl, rfl⟩) ?_
    rw [holds.node, Semiring.one_mul]; exact plus_packs holds.follows.inRange _

theorem visit_sound (holds : e.Holds s earlier v)
    (sound : next.Sound s limit (signed (heights earlier)) 0) (code positive negative : Nat) :
    (visit s e next code positive negative).Sound s limit (signed (heights earlier))
      ((positive - negative) * v.h) := by
  unfold visit
  cases dead : Nat.beq (Nat.add code (e.size s)) 0
  · cases order : Nat.ble negative positive
    · obtain ⟨g, rfl⟩ := @Nat.exists_eq_add_of_le positive negative
        (Nat.le_of_not_le (Nat.not_le_of_not_ble_eq_true (by simp [order])))
      refine cast (congrArg _ ?_) (passWithCode_sound holds sound _ _ (.inr ⟨rfl, rfl⟩))
      rw [Nat.sub_eq, Nat.add_sub_cancel_left]; push_casts; grind only
    · obtain ⟨g, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_ble_eq_true order)
      refine cast (congrArg _ ?_) (passWithCode_sound holds sound _ _ (.inl ⟨rfl, rfl⟩))
      rw [Nat.sub_eq, Nat.add_sub_cancel_left]; push_casts; grind only
  · have size := magnitude_le.1 holds.size
    rw [(Nat.add_eq_zero_iff.1 (Nat.eq_of_beq_eq_true dead)).2, Semiring.natCast_zero] at size
    rwa [show v.h = 0 by grind only, Semiring.mul_zero]

theorem walk_sound {cell : Cell} {values : List (Value R)} (inside : Inside s cell values) :
    (walk s limit cell).Sound s limit (signed (heights values)) 0 := by
  induction inside with
  | nil =>
    intro form norm multipliers gain gs ms accepted
    obtain ⟨small, within⟩ := Bool.and_eq_true_iff.1 accepted
    refine ⟨by simpa using small, ?_⟩
    rintro n r - ⟨-, -, rfl⟩
    have := int_le (R := R) (decide_eq_true_iff.1 within)
    simp only [Nat.add_eq, Nat.mul_eq] at this
    push_casts at this; clear accepted within small; grind only
  | cons holds _ ih =>
    intro form norm multipliers gain gs ms accepted
    obtain ⟨small, bounded⟩ := visit_sound holds ih _ _ _ _ _ _ _ _ _ accepted
    refine ⟨small, fun n r fewer packs => ?_⟩
    obtain ⟨n', _, _, rfl, second⟩ := Packs.first_digit packs (by omega)
    obtain ⟨n'', _, _, rfl, rest⟩ := Packs.first_digit second (by omega)
    have := bounded n'' _ (by omega) rest
    change (((form % s.base : Nat) : R) - (form / s.base % s.base : Nat)) * _ + _ + _ - _ - _ ≤ _ at this
    clear accepted bounded ih packs second rest
    generalize form % s.base = positive, form / s.base % s.base = negative at this ⊢
    simp only [id]; grind only

theorem ruleShows_sound {cell : Cell} {values : List (Value R)} (inside : Inside s cell values)
    {form norm multipliers} {r : R} (packs : Packs s.base (signed (heights values)) form norm r)
    (shown : ruleShows s cell form norm multipliers limit) : r ≤ (limit : R) := by
  have := (walk_sound inside _ _ _ _ _ _ shown).2 _ _ (Nat.le_refl _) packs
  push_casts at this; grind only

end Netproof
