import Netproof.Direct.Sectors
/-!
A cell in both precisions, and the changes that narrow it.

Each cell is there twice: in short numbers, and lazily in long ones, for the rare refutation that
the short ones miss. `Task` and `Thunk` only say when a value is computed, never what it is.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

inductive Change
  | renew (i : Nat) (hint : Option Hint) (stop : Option Nat)
  | narrow (i : Nat) (flip : Bool) (multipliers : Multipliers) (stated : Option Int)
  | sector (i first second : Nat) (slope : Rat) (multipliers : Multipliers)
  | confine (i : Nat)

def Change.index : Change → Nat
  | .renew i .. | .narrow i .. | .sector i .. | .confine i => i

/-- The later change, which uses the rule if either does. -/
def Change.following : (earlier later : Change) → Change
  | .renew _ _ stop, .renew i hint none => .renew i hint stop
  | _, later => later

structure Level extends Setting where
  prepared : Array Prepared

def System.level (s : System) (precision : Precision) : Level :=
  ⟨⟨precision, s.grid, s.sets⟩, s.equations.map (·.prepare precision s.grid)⟩

def Level.apply (l : Level) (box : Box) : Change → Box
  | .renew i hint stop =>
    if !l.isThorough && i < box.size && box[i]!.isBounded && box[i]!.coarse.size == 0 && box[i]!.form.outline matches .shape .relu then box
    else l.prepared[i]?.elim box (box.renew l.toSetting · i hint stop)
  | .narrow i flip m stated => box.narrow l.toSetting i flip m stated
  | .sector i first second slope m => match box.sector l.toSetting i first second slope m with
    | some k => box.setIfInBounds i k
    | none => box
  | .confine i => box.confine l.toSetting i

/-- The cell is empty; or every variable is bounded, and it passes the test. -/
def Level.passes (l : Level) (box : Box) (test : Setting → Box → Bool) : Bool :=
  (List.range l.prepared.size).all (fun i => i < box.size && box[i]!.isBounded) && test l.toSetting box || Box.isEmpty box

variable {s : System} {run : Run R} {box : Box} {p : Precision}

theorem System.Allows.suits (allowed : s.Allows run) (p) : (s.level p).Suits run := ⟨allowed.grid.1, allowed.grid.2, allowed.sets⟩

theorem Run.Within.changed (within : run.Within p box) (allowed : s.Allows run) (changes : List Change) :
    run.Within p (changes.foldl (s.level p).apply box) := by
  induction changes generalizing box with
  | nil => exact within
  | cons change _ ih =>
    refine ih ?_
    cases change with
    | narrow => exact within.narrow (allowed.suits p) _ _ _ _
    | sector i first second slope m =>
      simp only [Level.apply]
      cases found : box.sector _ i first second slope m
      · exact within
      · exact within.sector (allowed.suits p) found
    | confine => exact within.confine (allowed.suits p) _
    | renew i hint stop =>
      simp only [Level.apply]
      generalize (_ && _ && _ && _ && _) = isIdle; split
      · exact within
      by_cases valid : i < s.equations.size
      · simpa [System.level, valid] using within.renew (allowed.suits p) (allowed.follows i valid) hint stop
      · simpa [System.level, valid] using within

theorem Run.Within.passes (within : run.Within p box) {test} (passed : (s.level p).passes box test) :
    (∀ i < s.equations.size, run.fine i) ∧ test (s.level p).toSetting box := by
  simp only [Level.passes, Bool.or_eq_true, within.not_empty, or_false, Bool.and_eq_true, List.all_eq_true, List.mem_range,
    Bool.false_eq_true, decide_eq_true_eq] at passed
  exact passed.imp_left fun bounded i valid => (within.bounded (bounded i (by simpa [System.level])).2).fine

end Netproof
