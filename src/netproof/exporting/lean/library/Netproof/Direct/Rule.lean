import Netproof.Direct.Sets
/-!
The proof rule on arrays: an upper bound on a linear form over a cell, from any multipliers.

It is back-substitution, written as a Lagrangian dual: see `docs/certificates.md`.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Add `m` times the row, or with `flip` subtract it. Most of the time goes here, so the sign is read without a branch. -/
def addRow (m : Nat) (flip : Bool) : List Term → Array Nat → Array Nat
  | [], form => form
  | t :: rest, form =>
    let place := t.position + t.position + (t.negative.toUInt8 ^^^ flip.toUInt8).toNat
    addRow m flip rest (form.setIfInBounds place (form.getD place 0 + m * t.size))

/-- The value of the form's first `count` variables. -/
def worth (form : Array Nat) (h : Nat → R) : (count : Nat) → R
  | 0 => 0
  | i + 1 => worth form h i + ((form.getD (2 * i) 0 : Nat) - (form.getD (2 * i + 1) 0 : Nat)) * h i


/-- What all bounds on the cells of one system have in common. -/
structure Setting extends Precision where
  grid : Nat
  sets : Sets

structure Setting.Suits (s : Setting) (run : Run R) : Prop where
  grid : run.grid = s.grid
  positive : 0 < s.grid
  sets : s.sets.Hold run.argument run.value

/-- `unit` is what 1 is in a coefficient. Before `stop`, every multiplier is 0. Anchors count in steps of `2^-24`. -/
structure Pass where
  setting : Setting
  (unit stop : Nat)
  anchors : Array Int

def Hull.most (hull : Hull) (g : Int) : Int := if 0 ≤ g then g * hull.up else -g * hull.down

/-- By the variables' ranges alone. -/
def concretise (box : Box) (form : Array Nat) : (count : Nat) → Int → Option Int
  | 0, sum => some sum
  | i + 1, sum => if box[i]!.isBounded then concretise box form i (sum + box[i]!.hull.most (coefficient form i)) else none

def takeCuts (box : Box) (count : Nat) : List Cut → Array Nat → Int → Option Int
  | [], form, sum => concretise box form count sum
  | cut :: rest, form, sum =>
    if cut.row.all (·.position < count) then takeCuts box count rest (addRow 1 true cut.row form) (sum + cut.most) else none

/-- `m` times each product is at most a plane, which the anchors tilt between McCormick's. Any plane is sound. -/
def takePlanes (box : Box) (pass : Pass) (m : Int) : List (Nat × Nat) → Array Nat → Int → Option (Array Nat × Int)
  | [], form, sum => some (form, sum)
  | (i, j) :: rest, form, sum =>
    if box[i]!.isBounded ∧ box[j]!.isBounded then
      let (a, b, grid) := (box[i]!.hull, box[j]!.hull, pass.setting.grid)
      let tilt := max (-16777216) (min 16777216 (pass.anchors.getD i 0 - m.sign * pass.anchors.getD j 0))
      let slope (other : Hull) (tilt : Int) :=
        m * (if tilt = 0 then other.up - other.down else other.up - other.down + tilt * (other.up + other.down) / 16777216) / (2 * grid : Nat)
      let (p, q) := (slope b (-m.sign * tilt), slope a tilt)
      let (p', q') := (grid * p, grid * q)
      let most := max (a.most (m * -b.down - p') + q' * b.down) (a.most (m * b.up - p') - q' * b.up)
      takePlanes box pass m rest (addRow 1 false [.of i p, .of j q] form) (sum + divideUp most grid)
    else none

/-- `choices` run from the latest variable back. `gained` and `lost` are the short part of the sum. -/
def descend (box : Box) (pass : Pass) : (count : Nat) → List Choice → Array Nat → (sum : Int) → (gained lost : Nat) → Option Int
  | 0, _, _, sum, gained, lost => some (sum + (2 ^ (pass.setting.weightBits + pass.setting.shift) : Nat) * Int.subNatNat gained lost)
  | i + 1, choices, form, sum, gained, lost =>
    if i < pass.setting.sets.count ∧ !(pass.setting.sets.groups.isEmpty && pass.setting.sets.ball.isEmpty) then
      takeCuts box (i + 1) (pass.setting.sets.cuts pass.setting.grid box form) form
        (sum + (2 ^ (pass.setting.weightBits + pass.setting.shift) : Nat) * Int.subNatNat gained lost)
    else
    let positive := form.getD (2 * i) 0
    let negative := form.getD (2 * i + 1) 0
    let isChosen := choices.head?.any (·.index == i)
    if positive = negative ∧ !isChosen then descend box pass i choices form sum gained lost
    else
      let k := box[i]!
      if !k.isBounded then none else
      match if isChosen ∨ i < pass.stop then none else if positive < negative then k.below else k.above with
      | some line =>
        let size := if positive < negative then negative - positive else positive - negative
        let m := line.multiplier k.argument.scale size
        descend box pass i choices (if m = 0 then form else addRow m line.negative k.argument.row form) sum
          (gained + line.gain pass.setting.weightBits size) (lost + line.loss pass.setting.weightBits size)
      | none =>
        let (a, g, later) := (k.argument, coefficient form i, if isChosen then choices.tail else choices)
        let m := if i < pass.stop then 0 else multiplier k.slopes a.scale pass.unit (if isChosen then choices.head? else none) g
        if m = 0 then descend box pass i later form (sum + k.hull.most g) gained lost
        else match takePlanes box pass (m * a.scale) a.pairs (addRow m.natAbs (m < 0) a.row form)
            (sum + gain g (m * a.scale) k.hull.corners + m * if 0 ≤ m then a.most else a.least) with
          | some (form, sum) => descend box pass i later form sum gained lost
          | none => none

/-- The multipliers of one bound. Those that are not chosen are the rule's own. -/
structure Multipliers where
  stop : Nat
  choices : List Choice
  anchors : List (Nat × Int)

/-- An upper bound on `factor` times the row, or its negative, where it reads `count` variables. -/
def Box.bound (box : Box) (s : Setting) (count : Nat) (row : List Term) (pairs : List (Nat × Nat)) (factor : Nat) (flip : Bool)
    (unit : Nat) (m : Multipliers) : Option Int :=
  let anchors := if m.anchors.isEmpty then #[] else m.anchors.foldl (fun all (i, t) => all.setIfInBounds i t) (.replicate count 0)
  let pass : Pass := ⟨s, unit, m.stop, anchors⟩
  (takePlanes box pass (if flip then -unit else unit) pairs (addRow factor flip row (.replicate (2 * count) 0)) 0).bind fun (form, sum) =>
    descend box pass count (m.choices.dropWhile (count ≤ ·.index)) form sum 0 0

variable {h : Nat → R} {form : Array Nat} {count : Nat}

theorem worth_add (place amount : Nat) (room : place < form.size) :
    worth (form.setIfInBounds place (form.getD place 0 + amount)) h count = worth form h count +
      if place < 2 * count then (if place % 2 = 1 then -(amount : R) else amount) * h (place / 2) else 0 := by
  have read (j) : (form.setIfInBounds place (form.getD place 0 + amount)).getD j 0 =
      form.getD j 0 + if place = j then amount else 0 := by
    by_cases same : place = j
    · subst same; simp [room]
    · simp [same]
  induction count with
  | zero => exact (Semiring.add_zero _).symm
  | succ i ih =>
    simp only [worth, ih, read]; clear ih read
    generalize form.getD (2 * i) 0 = a, form.getD (2 * i + 1) 0 = b, worth form h i = rest
    by_cases even : place = 2 * i
    · simp [even, Semiring.natCast_add]; grind only
    by_cases odd : place = 2 * i + 1
    · simp [odd, Semiring.natCast_add, show (2 * i + 1) / 2 = i by omega, show 2 * i + 1 < 2 * (i + 1) by omega,
        show ¬ 2 * i + 1 < 2 * i by omega]
      grind only
    simp only [even, odd, if_false, Nat.add_zero, show place < 2 * (i + 1) ↔ place < 2 * i by omega]
    generalize (if place < 2 * i then _ else _ : R) = added; grind only

theorem addRow_size (m flip row) (form : Array Nat) : (addRow m flip row form).size = form.size := by
  induction row generalizing form <;> simp [addRow, *]

theorem worth_addRow (m : Nat) (flip : Bool) {row} (inRange : InRange row count) (room : 2 * count ≤ form.size) :
    worth (addRow m flip row form) h count = worth form h count + (if flip then -(m : R) else m) * weigh row h := by
  induction row generalizing form with
  | nil => simp only [addRow, weigh, total, Semiring.mul_zero, Semiring.add_zero]
  | cons t rest ih =>
    obtain ⟨first, later⟩ := List.forall_mem_cons.1 inRange
    have index : (2 * t.position + 1) / 2 = t.position := by omega
    have side : (t.negative.toUInt8 ^^^ flip.toUInt8).toNat = if t.negative != flip then 1 else 0 := by
      cases flip <;> cases t.negative <;> rfl
    rw [addRow, side, ← Nat.two_mul, ih later (by simpa), worth_add _ _ (by split <;> omega), if_pos (by split <;> omega)]
    simp only [weigh, total, Term.weight]; clear ih
    cases flip <;> cases t.negative <;> simp [index, Semiring.natCast_mul] <;> grind only

theorem worth_zeros (size) : worth (.replicate size 0) h count = 0 := by
  have read (j) : (Array.replicate size 0).getD j 0 = 0 := by by_cases valid : j < size <;> simp [valid]
  induction count with
  | zero => rfl
  | succ _ ih => simp only [worth, ih, read]; clear read; grind only

theorem Hull.Has.most {hull : Hull} {z h : R} (has : hull.Has z h) (g : Int) : g * h ≤ (hull.most g : R) := by
  have := (scale_between (c := g) (low := -hull.down) has.ends.1.1 has.2.1).1
  unfold Hull.most; split <;> simp only [*, if_true, if_false] at this <;> push_casts at this ⊢ <;> clear has <;> grind only

variable {run : Run R} {box : Box} {pass : Pass} {sum most : Int}

theorem worth_succ (i) : worth form h (i + 1) = worth form h i + coefficient form i * h i := by
  rw [worth, coefficient, Int.subNatNat_eq_coe]; push_casts

theorem takeCuts_sound {p} (within : run.Within p box) {cuts : List Cut} (hold : ∀ cut ∈ cuts, weigh cut.row run.h ≤ (cut.most : R))
    (room : 2 * count ≤ form.size) (found : takeCuts box count cuts form sum = some most) : sum + worth form run.h count ≤ (most : R) := by
  induction cuts generalizing form sum with
  | cons cut _ ih =>
    obtain ⟨inRange, found⟩ := Option.ite_none_right_eq_some.1 found
    have := ih (fun _ is => hold _ (.tail _ is)) (by rwa [addRow_size]) found; have valid := hold _ (.head _)
    rw [worth_addRow _ _ (by simpa [InRange] using inRange) room, if_pos rfl] at this
    push_casts at this; clear ih hold within inRange; grind only
  | nil =>
    clear room; rw [takeCuts] at found
    induction count generalizing sum with
    | zero => exact Option.some.inj found ▸ Std.le_of_eq (Semiring.add_zero _)
    | succ i ih =>
      obtain ⟨isBounded, found⟩ := Option.ite_none_right_eq_some.1 found
      have later := ih found; have := (within.bounded isBounded).hull.most (coefficient form i)
      rw [worth_succ]; push_casts at later; clear ih hold within; grind only

theorem takePlanes_sound (suits : pass.setting.Suits run) (within : run.Within pass.setting.toPrecision box) {m : Int} {pairs after}
    (earlier : ∀ p ∈ pairs, p.1 < count ∧ p.2 < count) (room : 2 * count ≤ form.size)
    (found : takePlanes box pass m pairs form sum = some after) :
    2 * count ≤ after.1.size ∧ sum + worth form run.h count + m * run.products pairs ≤ after.2 + worth after.1 run.h count := by
  induction pairs generalizing form sum with
  | nil => exact Option.some.inj found ▸ ⟨room, by rw [Run.products, total, Semiring.mul_zero, Semiring.add_zero]; exact Std.le_refl _⟩
  | cons pair rest ih =>
    obtain ⟨i, j⟩ := pair
    obtain ⟨first, later⟩ := List.forall_mem_cons.1 earlier
    obtain ⟨⟨one, other⟩, found⟩ := Option.ite_none_right_eq_some.1 found
    have one := (within.bounded one).hull.most; have other := (within.bounded other).hull.ends.1
    dsimp only at found
    generalize box[i]!.hull = a, box[j]!.hull = b at *
    generalize max (-16777216) _ = tilt at found
    generalize m * (if -m.sign * tilt = 0 then _ else _) / _ = p, m * (if tilt = 0 then _ else _) / _ = q at found
    generalize same : max (a.most _ + _) _ = top at found
    refine (ih later (by rwa [addRow_size]) found).imp_right (Std.le_trans ?_)
    have plane : m * (run.h i * run.value j) - p * run.h i - q * run.h j ≤ (divideUp top pass.setting.grid : R) := by
      refine le_divideUp suits.positive ?_
      have low := one (m * -b.down - pass.setting.grid * p); have high := one (m * b.up - pass.setting.grid * p)
      have left := int_le (R := R) (same ▸ Int.le_max_left ..); have right := int_le (R := R) (same ▸ Int.le_max_right ..)
      have side := Std.le_total (a := (0 : R)) (b := m * run.h i - pass.setting.grid * q)
      have grid : run.h j = pass.setting.grid * run.value j := suits.grid ▸ rfl
      generalize a.most (m * -b.down - _) = x, a.most (m * b.up - _) = y at low high left right
      push_casts at low high left right other; clear ih found same one later earlier
      rw [grid] at other ⊢; clear grid
      rcases side with side | side
      · have := scale_le side other.2; grind only
      · have := OrderedRing.mul_le_mul_of_nonpos_left other.1 side; grind only
    rw [worth_addRow _ _ (List.forall_mem_cons.2 ⟨first.1, List.forall_mem_singleton.2 first.2⟩) room]
    simp only [Run.products, total, weigh, Term.of_weight, Bool.false_eq_true, if_false]; simp only [Term.of]; push_casts
    clear ih found same one other later earlier; grind only

theorem descend_sound (suits : pass.setting.Suits run) (within : run.Within pass.setting.toPrecision box) {choices gained lost}
    (known : count ≤ box.size) (room : 2 * count ≤ form.size) (found : descend box pass count choices form sum gained lost = some most) :
    sum + ((2 ^ (pass.setting.weightBits + pass.setting.shift) : Nat) : R) * (gained - lost) + worth form run.h count ≤ (most : R) := by
  induction count generalizing choices form sum gained lost with
  | zero => rw [← Option.some.inj found, worth, Semiring.add_zero, Int.subNatNat_eq_coe]; push_casts; exact Std.le_refl _
  | succ i ih =>
    replace ih := fun {form sum choices gained lost} => @ih form sum choices gained lost (by omega)
    rw [descend] at found; dsimp only at found
    split at found
    · have := takeCuts_sound within (suits.grid ▸ suits.sets.cuts box form) room found
      rw [Int.subNatNat_eq_coe] at this; push_casts at this; exact this
    split at found
    · rename_i idle
      rw [worth, idle.1, AddCommGroup.sub_self, Semiring.zero_mul, Semiring.add_zero]
      exact ih (by omega) found
    obtain ⟨isBounded, found⟩ := Option.ite_none_left_eq_some.1 found
    have bounded := within.bounded (i := i) (by simpa using isBounded)
    have holds := (within i known).argument
    generalize box[i]! = k at *
    clear ‹¬ (_ = _ ∧ _)› ‹¬ (i < _ ∧ _)› isBounded
    generalize steps : 2 ^ (pass.setting.weightBits + pass.setting.shift) = step at *
    split at found
    · rename_i line chosen
      have chosen := (Option.ite_none_left_eq_some.1 chosen).2
      rw [worth]; generalize form.getD (2 * i) 0 = a, form.getD (2 * i + 1) 0 = b at *
      generalize size : (if a < b then b - a else a - b) = n at found
      have own : (a - b) * run.h i ≤ (if line.negative then -(line.multiplier k.argument.scale n : R) else line.multiplier k.argument.scale n) *
          weigh k.argument.row run.h + step * (line.gain pass.setting.weightBits n - line.loss pass.setting.weightBits n) := by
        subst steps; split at chosen <;> simp only [*, if_true, if_false] at size
        · refine Std.le_trans (Std.le_of_eq ?_) (bounded.below line chosen n)
          rw [show b = a + n by omega]; push_casts; clear ih found size chosen; grind only
        · refine Std.le_trans (Std.le_of_eq ?_) (bounded.above line chosen n)
          rw [show a = b + n by omega]; push_casts; clear ih found size chosen; grind only
      refine Std.le_trans ?_ (ih (by split <;> (try rw [addRow_size]) <;> omega) found)
      generalize line.multiplier _ n = m, line.gain _ n = up, line.loss _ n = down at *
      have added : worth (if m = 0 then form else addRow m line.negative k.argument.row form) run.h i =
          worth form run.h i + (if line.negative then -(m : R) else m) * weigh k.argument.row run.h := by
        split
        · simp only [‹m = 0›, Semiring.natCast_zero, AddCommGroup.neg_zero, ite_self, Semiring.zero_mul, Semiring.add_zero]
        · exact worth_addRow _ _ holds.inRange (by omega)
      rw [added]; generalize (if line.negative then -(m : R) else m) = signed at own ⊢
      push_casts; clear ih found size chosen added steps; grind only
    rw [worth_succ]; clear ‹_ = none›
    generalize coefficient form i = g at found ⊢
    generalize (if i < pass.stop then _ else _ : Int) = m, (if choices.head?.any _ then choices.tail else _) = later at found
    split at found
    · refine Std.le_trans ?_ (ih (by omega) found)
      have := bounded.hull.most g; push_casts; clear ih found steps; grind only
    split at found
    rotate_left
    · cases found
    rename_i planes
    obtain ⟨room, planes⟩ := takePlanes_sound suits within holds.earlier (by rw [addRow_size]; omega) planes
    refine Std.le_trans ?_ (ih room found)
    have weight := Term.of_weight (R := R) 0 m
    rw [worth_addRow _ _ holds.inRange (by omega), show (if decide (m < 0) = true then -(m.natAbs : R) else m.natAbs) = m from weight] at planes
    have own := le_gain (g := g) (m := m * k.argument.scale) (bounded.hull.1 _ _)
    have rest := (scale_between (c := m) holds.least holds.most).1
    generalize gain _ _ _ = top, (if 0 ≤ m then k.argument.most else _) = edge at own rest planes
    push_casts at own planes; clear ih found steps weight; grind only

theorem Box.bound_sound {s : Setting} (suits : s.Suits run) (within : run.Within s.toPrecision box) {row pairs factor flip unit m}
    (known : count ≤ box.size) (inRange : InRange row count) (earlier : ∀ p ∈ pairs, p.1 < count ∧ p.2 < count)
    (found : box.bound s count row pairs factor flip unit m = some most) :
    (if flip then -1 else 1) * (factor * weigh row run.h + unit * run.products pairs) ≤ (most : R) := by
  obtain ⟨⟨form, sum⟩, planes, found⟩ := Option.bind_eq_some_iff.1 found
  obtain ⟨room, planes⟩ := takePlanes_sound (count := count) suits within earlier (by simp [addRow_size]) planes
  refine Std.le_trans ?_ (descend_sound suits within known room found)
  rw [worth_addRow _ _ inRange (by simp), worth_zeros] at planes
  clear found within earlier
  cases flip <;> simp only [if_true, Bool.false_eq_true, if_false] at planes ⊢ <;> push_casts at planes ⊢ <;> grind only

end Netproof
