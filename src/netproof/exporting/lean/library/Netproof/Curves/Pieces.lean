import Netproof.Curves.Formulas
/-!
The graph of a formula on an interval, as the corners of thin parallelograms.

The loosest pieces are halved until there are enough. They come from one lazy tree for each formula, so
every unit and every cell shares the work of enclosing them.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Corners among which any linear objective is greatest, and bounds on `h` and `-h`. -/
structure Hull where
  corners : List Corner
  (up down : Int)

def Hull.Has (hull : Hull) (z h : R) : Prop :=
  (∀ g m : R, ∃ c ∈ hull.corners, c.Beats g m z h) ∧ h ≤ (hull.up : R) ∧ -h ≤ (hull.down : R)

theorem Hull.Has.ends {hull : Hull} {z h : R} (has : hull.Has z h) : (((-hull.down : Int) : R) ≤ h ∧ h ≤ hull.up) ∧
    ((-hull.up : Int) : R) ≤ -h ∧ -h ≤ hull.down := by
  obtain ⟨-, _, _⟩ := has; push_casts; grind only

/-- From `lower` to `upper`, the value is in `line` at `t = (z - centre) / radius`. -/
structure Piece where
  (lower upper centre : Int)
  radius : Nat
  line : Affine

def Piece.Encloses (p : Piece) (f : Formula) (unit : Nat) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R], ∀ x y : R,
    f.Gives x y → (p.lower : R) ≤ unit * x → unit * x ≤ (p.upper : R) →
    0 < p.radius ∧ ∃ t : R, unit * x = p.centre + p.radius * t ∧ p.line.Has unit t y

abbrev Enclosure (f : Formula) (unit : Nat) := Option { p : Piece // p.Encloses f unit }

def Formula.piece (f : Formula) (unit : Nat) (lower upper : Int) : Enclosure f unit :=
  let centre := (lower + upper) / 2
  let radius := (upper - centre).toNat + 1
  if positive : 0 < unit then
    match found : f.enclose unit ⟨centre, radius, 0, lower, upper⟩ with
    | none => none
    | some a => some ⟨⟨lower, upper, centre, radius, if a.high - a.low < 2 * a.error then .box a.low a.high else a⟩, by
      intro R _ _ _ _ _ _ x y gives above below
      have wide := nat_pos (R := R) (show 0 < radius from Nat.succ_pos _)
      have left := int_le (R := R) (show centre ≤ lower + radius by omega)
      have right := int_le (R := R) (show upper ≤ centre + radius by omega)
      obtain ⟨t, same⟩ : ∃ t : R, unit * x = centre + radius * t :=
        ⟨(unit * x - centre) / radius, by have := Field.div_mul_cancel (x := unit * x - centre) (Preorder.ne_of_gt wide); grind only⟩
      have inside : magnitude t ≤ 1 := by
        rw [← scale_le_iff wide, ← magnitude_scale (nat_nonneg _), magnitude_le]
        push_casts at left right; dsimp only at above below; clear_value radius centre; grind only
      have has := Formula.enclose_sound (a := ⟨centre, radius, 0, lower, upper⟩) positive inside
        ⟨by push_casts; rw [← same, AddCommGroup.sub_self, magnitude_zero]; exact Std.le_refl _, above, below⟩ gives found
      exact ⟨Nat.succ_pos _, t, same, by dsimp only; split; exact Affine.box_has has.above has.below; exact has⟩⟩
  else none

inductive Tree (α : Type)
  | leaf
  | node (value : Thunk α) (cut : Int) (left right : Thunk (Tree α))

def Formula.tree (f : Formula) (unit : Nat) : (depth : Nat) → (lower upper : Int) → Tree (Enclosure f unit)
  | 0, _, _ => .leaf
  | depth + 1, lower, upper =>
    let cut := (lower + upper) / 2
    .node (.mk fun _ => f.piece unit lower upper) cut (.mk fun _ => f.tree unit depth lower cut) (.mk fun _ => f.tree unit depth cut upper)

/-- A formula, with its tree on `[-reach, reach]`. -/
structure Atlas where
  formula : Formula
  unit : Nat
  reach : Int
  depth : Nat
  tree : Tree (Enclosure formula unit)

/-- The tree is from -64 to 64, and its narrowest pieces are `2^(8 - depth)` wide. -/
def Formula.atlas (f : Formula) (unit depth : Nat) : Atlas := ⟨f, unit, 64 * unit, depth, f.tree unit depth (-64 * unit) (64 * unit)⟩

/-- A part of the interval, with where to halve it. -/
structure Span (f : Formula) (unit : Nat) where
  (start stop : Int)
  piece : Enclosure f unit
  cut : Int
  (left right : Thunk (Tree (Enclosure f unit)))

variable {f : Formula} {unit : Nat}

def Span.alone (start stop : Int) (piece : Enclosure f unit) : Span f unit :=
  ⟨start, stop, piece, (start + stop) / 2, .pure .leaf, .pure .leaf⟩

def Tree.span (start stop : Int) : (depth : Nat) → Tree (Enclosure f unit) → Span f unit
  | depth + 1, .node value cut left right =>
    if start < cut ∧ cut < stop then ⟨start, stop, value.get, cut, left, right⟩
    else match (if stop ≤ cut then left else right).get with
      | .leaf => .alone start stop value.get
      | child => child.span start stop depth
  | _, _ => .alone start stop (f.piece unit start stop)

theorem Tree.span_ends (start stop depth) (tree : Tree (Enclosure f unit)) :
    (tree.span start stop depth).start = start ∧ (tree.span start stop depth).stop = stop := by
  fun_induction span <;> first | assumption | exact ⟨rfl, rfl⟩

def huge : Int := 2 ^ 1000

def Span.doubt (s : Span f unit) : Int := s.piece.elim huge (·.val.line.error)

def refine (count depth : Nat) (tolerance : Int) : (rounds : Nat) → List (Span f unit) → List (Span f unit)
  | 0, spans => spans
  | rounds + 1, spans =>
    let worst := spans.foldl (max · ·.doubt) 0
    if worst ≤ tolerance ∨ count ≤ spans.length then spans
    else
      let loose := worst / 3
      refine count depth tolerance rounds <| spans.flatMap fun s =>
        if s.doubt < loose then [s] else [s.left.get.span s.start s.cut depth, s.right.get.span s.cut s.stop depth]

def Piece.corner (p : Piece) (z : Int) : Corner :=
  let height := p.line.middle + p.line.slope * (z - p.centre) / p.radius
  ⟨z, z, height - p.line.error, height + 1 + p.line.error⟩

def Span.hull (s : Span f unit) : Option Hull :=
  (s.piece.filter fun p => p.val.lower ≤ s.start ∧ s.stop ≤ p.val.upper).map fun ⟨p, _⟩ =>
    let (a, b) := (p.corner s.start, p.corner s.stop)
    ⟨[a, b], min p.line.high (max a.hHigh b.hHigh), -max p.line.low (min a.hLow b.hLow)⟩

def joined : List (Span f unit) → Option Hull
  | [] => some ⟨[], -huge, -huge⟩
  | s :: rest => s.hull.bind fun a => (joined rest).map fun b => ⟨a.corners ++ b.corners, max a.up b.up, max a.down b.down⟩

/-- How finely to cut a curve. With `hasExactEnds`, the pieces at the ends are enclosed anew, so that a range is tight. -/
structure Fineness where
  pieces : Nat
  tolerance : Int
  hasExactEnds : Bool

def Atlas.spans (a : Atlas) (fine : Fineness) (lower upper : Int) : List (Span a.formula a.unit) :=
  let tree := if -a.reach ≤ lower ∧ upper ≤ a.reach then a.tree else .leaf
  (refine fine.pieces a.depth fine.tolerance fine.pieces [tree.span lower upper a.depth]).map fun s =>
    if fine.hasExactEnds ∧ (s.start = lower ∨ s.stop = upper) then { s with piece := a.formula.piece a.unit s.start s.stop } else s

variable {x y z : R} {hull : Hull}

def Span.Has (s : Span f unit) (z : R) : Prop := (s.start : R) ≤ z ∧ z ≤ (s.stop : R)

theorem refine_covers {count depth tolerance rounds} {spans : List (Span f unit)} (covered : ∃ s ∈ spans, s.Has z) :
    ∃ s ∈ refine count depth tolerance rounds spans, s.Has z := by
  induction rounds generalizing spans with
  | zero => exact covered
  | succ _ ih =>
    rw [refine]; dsimp only; split
    · exact covered
    obtain ⟨s, member, has⟩ := covered
    suffices ∀ loose, ∃ part ∈ (if s.doubt < loose then [s]
        else [s.left.get.span s.start s.cut depth, s.right.get.span s.cut s.stop depth]), part.Has z from
      ih ((this _).imp fun _ => And.imp_left (List.mem_flatMap_of_mem member))
    intro _; split
    · exact ⟨s, .head _, has⟩
    rcases Std.le_total (a := z) (b := s.cut) with side | side
    · exact ⟨_, .head _, by simp only [Span.Has, Tree.span_ends]; exact ⟨has.1, side⟩⟩
    · exact ⟨_, .tail _ (.head _), by simp only [Span.Has, Tree.span_ends]; exact ⟨side, has.2⟩⟩

theorem Span.hull_sound {s : Span f unit} (gives : f.Gives x y) (has : s.Has (unit * x)) (found : s.hull = some hull) :
    hull.Has (unit * x) (unit * y) := by
  simp only [Span.hull, Option.map_eq_some_iff, Option.filter_eq_some_iff, decide_eq_true_eq] at found
  obtain ⟨⟨p, encloses⟩, ⟨-, left, right⟩, rfl⟩ := found
  obtain ⟨positive, t, place, near, above, below⟩ :=
    encloses R x y gives (Std.le_trans (int_le left) has.1) (Std.le_trans has.2 (int_le right))
  obtain ⟨start, stop⟩ := has
  dsimp only; clear encloses left right gives
  generalize (unit : R) * x = z, (unit : R) * y = h at *
  obtain ⟨slope, same⟩ : ∃ slope : R, p.line.slope = p.radius * slope :=
    ⟨p.line.slope / p.radius, by rw [CommSemiring.mul_comm, Field.div_mul_cancel (Preorder.ne_of_gt (nat_pos positive))]⟩
  have inside (edge : Int) : ((p.corner edge).hLow : R) ≤ h + slope * (edge - z) ∧ h + slope * (edge - z) ≤ ((p.corner edge).hHigh : R) := by
    have ⟨low, high⟩ := quotient_near (R := R) (p.line.slope * (edge - p.centre)) positive
    simp only [Piece.corner]; generalize p.line.slope * (edge - p.centre) / p.radius = q at *
    push_casts at low high ⊢
    have low := (scale_le_iff (a := (q : R)) (b := slope * (edge - p.centre)) (nat_pos (R := R) positive)).1 (by rw [← Semiring.mul_assoc, ← same]; exact low)
    have high := (scale_le_iff (a := slope * (edge - p.centre)) (b := (q : R) + 1) (nat_pos (R := R) positive)).1
      (by rw [← Semiring.mul_assoc, ← same, Semiring.left_distrib, Semiring.mul_one]; exact high)
    rw [magnitude_le, same] at near; subst place; clear same; grind only
  have beats {g m : R} {edge : Int} (best : (g * slope - m) * z ≤ (g * slope - m) * edge) : (p.corner edge).Beats g m z h :=
    ⟨edge, _, Std.le_refl _, Std.le_refl _, (inside edge).1, (inside edge).2, by clear inside place same near; grind only⟩
  refine ⟨fun g m => (line_at_end _ start stop).elim (⟨_, .head _, beats ·⟩) (⟨_, .tail _ (.head _), beats ·⟩), le_min_int below ?_, ?_⟩
  all_goals (have := inside s.start; have := inside s.stop; clear inside beats place same near)
  · have := int_le (R := R) (Int.le_max_left (p.corner s.start).hHigh (p.corner s.stop).hHigh)
    have := int_le (R := R) (Int.le_max_right (p.corner s.start).hHigh (p.corner s.stop).hHigh)
    generalize max (p.corner s.start).hHigh _ = most at *
    rcases line_at_end slope start stop with _ | _ <;> grind only
  · rw [Ring.intCast_neg]; apply OrderedAdd.neg_le_iff.1; rw [AddCommGroup.neg_neg]; refine max_le_int above ?_
    have := int_le (R := R) (Int.min_le_left (p.corner s.start).hLow (p.corner s.stop).hLow)
    have := int_le (R := R) (Int.min_le_right (p.corner s.start).hLow (p.corner s.stop).hLow)
    generalize min (p.corner s.start).hLow _ = least at *
    rcases line_at_end (-slope) start stop with _ | _ <;> grind only

theorem joined_sound {spans : List (Span f unit)} (gives : f.Gives x y) (covered : ∃ s ∈ spans, s.Has (unit * x))
    (found : joined spans = some hull) : hull.Has (unit * x) (unit * y) := by
  obtain ⟨s, member, has⟩ := covered
  induction member generalizing hull <;>
    simp only [joined, Option.bind_eq_some_iff, Option.map_eq_some_iff] at found <;> obtain ⟨a, first, b, later, rfl⟩ := found
  · obtain ⟨beaten, up, down⟩ := Span.hull_sound gives has first
    exact ⟨fun g m => (beaten g m).imp fun _ => And.imp_left (List.mem_append_left _),
      Std.le_trans up (int_le (Int.le_max_left _ _)), Std.le_trans down (int_le (Int.le_max_left _ _))⟩
  · rename_i ih
    obtain ⟨beaten, up, down⟩ := ih later
    exact ⟨fun g m => (beaten g m).imp fun _ => And.imp_left (List.mem_append_right _),
      Std.le_trans up (int_le (Int.le_max_right _ _)), Std.le_trans down (int_le (Int.le_max_right _ _))⟩

theorem Atlas.spans_cover (a : Atlas) (fine) {lower upper : Int} (above : (lower : R) ≤ z) (below : z ≤ (upper : R)) :
    ∃ s ∈ a.spans fine lower upper, s.Has z := by
  obtain ⟨s, member, has⟩ := refine_covers (z := z) (count := fine.pieces) (depth := a.depth) (tolerance := fine.tolerance)
    (rounds := fine.pieces) (spans := [(if -a.reach ≤ lower ∧ upper ≤ a.reach then a.tree else .leaf).span lower upper a.depth])
    ⟨_, .head _, by simp only [Span.Has, Tree.span_ends]; exact ⟨above, below⟩⟩
  exact ⟨_, List.mem_map_of_mem member, by split <;> exact has⟩

end Netproof
