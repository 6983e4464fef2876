import Netproof.Direct.Box
/-!
What a bound gains from one-hot groups and a ball: rows that hold on the set, chosen for the objective.

A form keeps the positive and the negative part of each coefficient apart, since compiled `Nat` is fast
up to 63 bits.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

def coefficient (form : Array Nat) (i : Nat) : Int := .subNatNat (form.getD (2 * i) 0) (form.getD (2 * i + 1) 0)

/-- `row·h ≤ most` -/
structure Cut where
  row : List Term
  most : Int

/-- Less this row, no input that can still be 1 has a positive coefficient. -/
def groupCut (grid : Nat) (box : Box) (form : Array Nat) (group : List Nat) : Cut :=
  let weight := (((group.filter fun (i : Nat) => (grid : Int) ≤ box[i]!.hull.up).map (coefficient form)).max?).getD (-huge)
  ⟨group.map (.of · weight), weight * grid⟩

/-- The most that the weighted sum of the inputs can be on the ball. Any `lambda > 0` would do. -/
def Sets.ballCut (sets : Sets) (grid : Nat) (weight : Axis → Int) : Cut :=
  let along (a : Axis) := Rat.ofInt (weight a) * a.radius
  let squares := sets.ball.foldr (fun a sum => along a * along a + sum) 0
  let lambda := Rat.ofInt (newtonRoot squares.floor.toNat / 2 + 1 : Nat)
  let norm := if sets.isEuclidean then squares / (4 * lambda) + lambda else sets.ball.foldr (fun a => max (along a).abs) 0
  let centre := sets.ball.foldr (fun a sum => Rat.ofInt (weight a) * a.centre + (Rat.ofInt (weight a)).abs * a.slip + sum) 0
  ⟨sets.ball.map fun a => .of a.index (weight a), (Rat.ofInt grid * (centre + norm)).ceil⟩

def approximately (q : Rat) : Float := .ofInt q.num / .ofNat q.den

/-- The normal of the ball where the form is greatest on it within the cell, by bisection on the ball's
multiplier. Any weights would be sound, so these may come from floats. -/
def Sets.normal (sets : Sets) (grid : Nat) (box : Box) (form : Array Nat) : Array Int :=
  let axes := sets.ball.map fun a =>
    let place (h : Int) := approximately ((mkRat h grid - a.centre) / a.radius)
    (a, Float.ofInt (coefficient form a.index) * approximately a.radius, place (-box[a.index]!.hull.down), place box[a.index]!.hull.up)
  let best (lambda g low high : Float) :=
    max low (min high (if sets.isEuclidean then g / (2 * lambda) else if g.abs ≤ lambda then 0 else g * 1e100))
  let used lambda := axes.foldl (init := 0) fun (sum : Float) (_, g, low, high) =>
    let u := best lambda g low high; sum + if sets.isEuclidean then u * u else u.abs
  let start := axes.foldl (fun most (_, g, _) => max most g.abs) 0
  let (lambda, _) := (40).repeat (fun (lambda, factor) => (if 1 < used lambda then lambda * factor else lambda / factor, factor.sqrt))
    (if 0 < start then start else 1e16, 1e9)
  axes.foldl (init := .replicate sets.count 0) fun weights (a, g, low, high) =>
    let along := if sets.isEuclidean then 2 * lambda * best lambda g low high
      else if 0 ≤ low then lambda else if high ≤ 0 then -lambda else max (-lambda) (min lambda g)
    let (fraction, exponent) := (along / approximately a.radius).frExp
    weights.setIfInBounds a.index (((fraction.scaleB 53).toInt64.toInt <<< exponent.toNat) >>> 53)

def Sets.cuts (sets : Sets) (grid : Nat) (box : Box) (form : Array Nat) : List Cut :=
  sets.groups.map (groupCut grid box form) ++
    if sets.ball.isEmpty then [] else let weights := sets.normal grid box form; [sets.ballCut grid (weights.getD ·.index 0)]

variable {run : Run R} {sets : Sets}

theorem ofRat_foldr {α : Type} (f : α → Rat) (list : List α) :
    (ofRat (list.foldr (fun a sum => f a + sum) 0) : R) = total (fun a => ofRat (f a)) list := by
  induction list <;> simp only [List.foldr, total, ofRat_add, ofRat_ofNat, *]

theorem Sets.Hold.ballCut (hold : sets.Hold run.argument run.value) (weight) :
    weigh (sets.ballCut run.grid weight).row run.h ≤ ((sets.ballCut run.grid weight).most : R) := by
  obtain ⟨u, inside, near⟩ := hold.ball
  refine Std.le_trans ?_ (le_ceil _)
  simp only [Sets.ballCut, weigh, total_map, Term.of_weight, Run.h, CommSemiring.mul_left_comm _ (run.grid : R), total_scale,
    ofRat_mul, ofRat_ofNatural, ofRat_add, ofRat_foldr]
  refine scale_le (nat_nonneg _) (Std.le_trans (b := _ + total (fun a => ofRat (Rat.ofInt (weight a) * a.radius) * u a) sets.ball) ?_
    (OrderedAdd.add_le_add (Std.le_refl _) ?_))
  · rw [← total_add]
    refine total_le fun a is => ?_
    have := (magnitude_le.1 (magnitude_mul_le (Std.le_refl (magnitude (weight a : R))) (near a is))).1
    simp only [ofRat_mul, ofRat_abs, ofRat_ofInt, Term.of]; clear near inside hold; grind only
  clear near hold
  split <;> simp only [*, if_true, if_false, Bool.false_eq_true] at inside
  · generalize newtonRoot _ / 2 = n
    have positive := nat_pos (R := R) (Nat.succ_pos n)
    simp only [ofRat_add, ofRat_div, ofRat_foldr, ofRat_mul _ (Rat.ofInt _), ofRat_ofNat, ofRat_ofNatural]
    generalize ((n + 1 : Nat) : R) = lambda at *
    have each := total_le (list := sets.ball) (f := fun a => 4 * lambda * (ofRat (Rat.ofInt (weight a) * a.radius) * u a))
      (g := fun a => ofRat (Rat.ofInt (weight a) * a.radius * (Rat.ofInt (weight a) * a.radius)) + 4 * lambda * lambda * (u a * u a))
      fun a _ => by
        generalize Rat.ofInt (weight a) * a.radius = q
        have := square_nonneg (ofRat q - 2 * lambda * u a); rw [ofRat_mul]; clear inside; grind only
    rw [total_add, total_scale, total_scale] at each
    have four : 0 < 4 * lambda := by clear inside each; grind only
    have := scale_le (OrderedRing.mul_nonneg (Preorder.le_of_lt four) (Preorder.le_of_lt positive)) inside
    rw [← scale_le_iff four, Semiring.left_distrib, CommSemiring.mul_comm _ (_ / _), Field.div_mul_cancel (Preorder.ne_of_gt four)]
    exact Std.le_trans each (OrderedAdd.add_le_add (Std.le_refl _) (by rwa [Semiring.mul_one] at this))
  · generalize same : sets.ball.foldr _ (0 : Rat) = most
    have greatest : 0 ≤ most ∧ ∀ a ∈ sets.ball, (Rat.ofInt (weight a) * a.radius).abs ≤ most := by
      subst same; clear inside; induction sets.ball with
      | nil => exact ⟨Rat.le_refl, nofun⟩
      | cons _ _ ih => simp only [List.foldr_cons, List.forall_mem_cons]; grind
    refine Std.le_trans ?_ (Semiring.mul_one (ofRat most : R) ▸ scale_le (nonneg_ofRat greatest.1) inside)
    rw [← total_scale]
    exact total_le fun a is => (magnitude_le.1 (magnitude_mul_le (ofRat_abs (R := R) _ ▸ ofRat_le.2 (greatest.2 a is)) (Std.le_refl _))).1

theorem Sets.Hold.cuts (hold : sets.Hold run.argument run.value) (box form) :
    ∀ cut ∈ sets.cuts run.grid box form, weigh cut.row run.h ≤ (cut.most : R) := by
  refine List.forall_mem_append.2 ⟨List.forall_mem_map.2 fun group is => Std.le_of_eq ?_, ?_⟩
  · simp only [groupCut, weigh, total_map, Term.of_weight, Run.h, total_scale]
    simp only [Term.of, hold.groups group is, Ring.intCast_mul, Ring.intCast_natCast, Semiring.mul_one]
  · split
    · nofun
    · exact List.forall_mem_singleton.2 (hold.ballCut _)

end Netproof
