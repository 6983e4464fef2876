import Netproof.Direct.Sums
import Netproof.Direct.Order
/-! Interval arithmetic and the rounding budget for the argument of one variable. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- An equation with its numbers multiplied by `scale` and the grid and then rounded, once for all cells. -/
structure Prepared where
  equation : Equation
  scale : Nat
  reads : List Nat
  weights : List Weight
  (biasLow biasHigh : Int)
  noise : Nat
  /-- These three count in the steps of `Coarse`. -/
  (biasSize tiny limit : Nat)
  /-- Whether to bound it term by term too. -/
  isSharp : Bool

/-- The largest weight gets about `bits` bits. That of a product is 1. -/
def Equation.scale (e : Equation) (bits : Nat) : Nat :=
  let digits (w : Rat) : Int := if w.num = 0 then -200 else w.num.natAbs.log2 - w.den.log2
  2 ^ if e.reads.isEmpty then 0 else (bits - e.terms.foldl (fun most t => max most (digits t.2)) (if e.pairs.isEmpty then -20 else 0)).toNat

def Equation.prepare (e : Equation) (p : Precision) (grid : Nat) : Prepared :=
  let scale := e.scale p.weightBits
  let times (a : Rat) := Rat.ofInt (scale * grid : Nat) * a
  let coarse (a : Rat) := mkRat (scale * grid : Nat) (2 ^ p.shift) * a
  { equation := e, scale, reads := e.reads, weights := e.terms.map (.of scale)
    biasLow := (times e.bias).floor, biasHigh := (times e.bias).ceil
    noise := (times e.noise).ceil.toNat
    biasSize := (coarse e.bias.abs).ceil.toNat
    tiny := e.budget.elim 0 fun b => (coarse (2 ^ 24 * underflow b.extra)).ceil.toNat
    limit := e.budget.elim 0 fun b => (coarse b.limit).floor.toNat
    isSharp := p.isThorough || p.hasDomain && e.pairs.isEmpty && 0 ≤ e.bias && e.terms.all (0 ≤ ·.2) }

/-- The rounding error of the sum, in the steps of `Coarse`, unless it may overflow. -/
def Prepared.slack (p : Prepared) (t : Tally) : Option Nat :=
  match p.equation.budget with
  | none => some 0
  | some b =>
    let k := t.count + (if p.equation.bias = 0 then 0 else 1) + b.extra
    let padded := t.mass + t.blur + p.biasSize + k * p.tiny
    if k ≤ 8388608 ∧ padded < p.limit then some (k * (padded / (16777216 - k) + 1)) else none

@[inline] def Prepared.error (p : Prepared) (shift slack : Nat) : Nat := if p.noise = 0 then slack <<< shift else slack <<< shift + p.noise

def Equation.sharpen (e : Equation) (box : Box) (grid : Nat) (a : Argument) : Argument :=
  match e.budget with
  | none => a
  | some b =>
    let least (flip) := (Rat.ofInt grid * leastSum b.extra e.noise (e.floors box grid flip)).floor
    if e.terms.length + e.pairs.length + 1 + b.extra ≤ 2 ^ 23 then a.within (least false) (-least true) else a

def Prepared.argument (p : Prepared) (box : Box) (grid shift i : Nat) : Option Argument :=
  if p.reads.all fun j => j < i && box[j]!.isBounded then
    let t := (tally box p.weights).withProducts box grid p.scale shift p.equation.pairs
    (p.slack t).map fun slack =>
      if p.equation.isError then
        let error : Int := p.error shift slack
        ⟨p.scale, [], [], -error, error, -error / p.scale, divideUp error p.scale⟩
      else
      let (s, error) := (t.summary shift, (p.error shift (t.blur + slack) : Int))
      let (least, most) := (p.biasLow - error, p.biasHigh + error)
      let a : Argument := ⟨p.scale, s.row, p.equation.pairs, least, most, (least - s.down) / p.scale, divideUp (s.up + most) p.scale⟩
      if p.isSharp then p.equation.sharpen box grid a else a
  else none

variable {run : Run R} {box : Box} {e : Equation} {i : Nat} {p : Precision}

theorem Equation.summary_sound (within : run.Within p box) (positive : 0 < run.grid) {scale} (large : 0 < scale)
    (reads : ∀ j ∈ e.reads, j < i ∧ box[j]!.isBounded) :
    let rest (f : R → R) := total f (e.summands run.value) - f (ofRat e.bias)
    (((tally box (e.terms.map (.of scale))).withProducts box run.grid scale p.shift e.pairs).summary p.shift).Holds scale
      (run.grid * rest id) (run.grid * rest magnitude) (rest nonzero) run.h i (run.products e.pairs) := by
  obtain ⟨terms, pairs⟩ := Equation.forall_reads.1 reads
  have holds := (summariseWeights_sound within large terms).withProducts within positive fun p is => ⟨(pairs p is).1.2, (pairs p is).2.2⟩
  have scaled (f : R → R) (c : R) (each : ∀ a, f (run.grid * a) = c * f a) :
      total (fun t => f (ofRat t.2 * run.h t.1)) e.terms + total (fun p => f (run.h p.1 * run.value p.2)) e.pairs =
        c * (total f (e.summands run.value) - f (ofRat e.bias)) := by
    simp only [summands, total_append, total_map, total, Run.h, Semiring.mul_assoc, CommSemiring.mul_left_comm _ (run.grid : R), each, total_scale]
    clear holds each reads terms pairs within; grind only
  dsimp only at holds
  rwa [scaled id run.grid fun _ => rfl, scaled magnitude run.grid (magnitude_scale (nat_nonneg _)),
    scaled nonzero 1 fun a => by rw [nonzero_mul, nonzero, if_neg (Preorder.ne_of_gt (nat_pos positive))], Semiring.one_mul] at holds

theorem scaled_ends (scale : Nat) (a : Rat) :
    ((Rat.ofInt scale * a).floor : R) ≤ scale * ofRat a ∧ scale * ofRat a ≤ ((Rat.ofInt scale * a).ceil : R) := by
  rw [← ofRat_ofNatural (R := R), ← ofRat_mul]; exact ⟨floor_le _, le_ceil _⟩

theorem Prepared.error_eq (p : Prepared) (shift slack) : p.error shift slack = slack <<< shift + p.noise := by unfold error; split <;> omega

theorem Equation.slack_sound {t : Tally} {slack grid : Nat} {summands : List R} (positive : 0 < grid)
    (light : e.scale p.weightBits * (grid * (total magnitude summands - magnitude (ofRat e.bias))) ≤
      ((t.summary p.shift).mass : R) + (t.summary p.shift).blur)
    (few : total nonzero summands - nonzero (ofRat e.bias) ≤ (t.count : R)) (found : (e.prepare p grid).slack t = some slack) :
    (∀ b ∈ e.budget, b.Fits summands) ∧ ∀ z, e.Near summands z →
      magnitude (e.scale p.weightBits * grid * (if e.isError then z else z - total id summands)) ≤ ((e.prepare p grid).error p.shift slack : R) := by
  have factor := nat_pos (R := R) (show 0 < e.scale p.weightBits * grid from Nat.mul_pos (Nat.two_pow_pos _) positive)
  have noise := Std.le_trans (scaled_ends (R := R) (e.scale p.weightBits * grid) e.noise).2 (le_toNat _)
  have apart (z : R) : (if e.isError then z + total id summands else z) - total id summands = if e.isError then z else z - total id summands := by
    split; exact AddCommGroup.add_sub_cancel; rfl
  rw [← Semiring.mul_assoc] at light; rw [← Semiring.natCast_mul] at light ⊢
  simp only [Near, magnitude_scale (nat_nonneg _), Prepared.error_eq]
  simp only [prepare, Tally.summary, Coarse.range, Nat.shiftLeft_eq] at found light ⊢
  generalize e.scale p.weightBits * grid = f at *
  have whole (q : Rat) : ((2 ^ p.shift : Nat) : R) * ofRat (mkRat f (2 ^ p.shift) * q) = f * ofRat q := by
    rw [ofRat_mul, ← Semiring.mul_assoc, ofRat_mkRat _ (Nat.ne_of_gt (Nat.two_pow_pos _)), Ring.intCast_natCast]
  have above (q : Rat) := whole q ▸ scale_le (nat_nonneg (2 ^ p.shift)) (Std.le_trans (le_ceil (R := R) (mkRat f (2 ^ p.shift) * q)) (le_toNat _))
  generalize 2 ^ p.shift = unit at *
  unfold Prepared.slack at found; dsimp only at found
  cases budget : e.budget <;> simp only [budget, Option.elim] at found ⊢
  · exact ⟨nofun, fun z near => by
      rw [← Option.some.inj found, Nat.zero_mul, Nat.zero_add]; exact Std.le_trans (scale_le (nat_nonneg _) (apart z ▸ near)) noise⟩
  rename_i b
  obtain ⟨⟨short, fits⟩, same⟩ := Option.ite_none_right_eq_some.1 found
  have same := Option.some.inj same; clear found ‹some _ = some slack›
  have bias := above e.bias.abs; rw [ofRat_abs] at bias
  have count : total nonzero summands + b.extra ≤ ((t.count + (if e.bias = 0 then 0 else 1) + b.extra : Nat) : R) := by
    have own : nonzero (ofRat e.bias) ≤ (((if e.bias = 0 then 0 else 1) : Nat) : R) := by
      split
      · rw [‹e.bias = 0›, ofRat_ofNat, nonzero, if_pos rfl]; exact nat_nonneg _
      · rw [Semiring.natCast_one]; exact (nonzero_between _).2
    generalize (if e.bias = 0 then 0 else 1) = n at own ⊢; push_casts; clear same fits short bias noise above apart whole; grind only
  have tiny := above (2 ^ 24 * underflow b.extra)
  have limit := whole b.limit ▸ scale_le (nat_nonneg unit) (Std.le_trans (int_le (Int.le_of_lt (Int.lt_toNat.1 fits))) (floor_le (R := R) _))
  clear above whole fits
  generalize t.count + (if e.bias = 0 then 0 else 1) + b.extra = k at count short limit same
  generalize (mkRat f unit * e.bias.abs).ceil.toNat = size, (Rat.ofInt f * e.noise).ceil.toNat = blur,
    (mkRat f unit * (2 ^ 24 * underflow b.extra)).ceil.toNat = small at *
  have heavy : f * (total magnitude summands + k * ofRat (2 ^ 24 * underflow b.extra)) ≤ unit * ((t.mass + t.blur + size + k * small : Nat) : R) := by
    have := scale_le (nat_nonneg k) tiny
    generalize 2 ^ 24 * underflow b.extra = t at *; push_casts at light ⊢; clear same short apart limit; grind only
  generalize t.mass + t.blur + size + k * small = padded at *
  refine ⟨fun _ is => Option.some.inj is ▸ ⟨k, count, short, (scale_le_iff factor).1 (Std.le_trans heavy
    (Ring.intCast_natCast (α := R) padded ▸ limit))⟩, fun z sums => ?_⟩
  have error := scale_le (nat_nonneg f) (apart z ▸ sums.1 k count short)
  have heavy := scale_le (nat_nonneg k) heavy
  have spare : ((16777216 - k : Nat) : R) = 16777216 - k := by
    have := congrArg (fun n : Nat => (n : R)) (show 16777216 - k + k = 16777216 by omega)
    simp only [Semiring.natCast_add] at this
    exact AddCommGroup.add_sub_cancel.symm.trans (congrArg (· - (k : R)) (this.trans (Semiring.natCast_eq_ofNat _)))
  have room : 0 < 16777216 - k := by omega
  have shares := nat_le (R := R) (Nat.mul_le_mul_left (k * unit) (Nat.le_of_lt (Nat.lt_mul_div_succ padded room)))
  rw [← same, ← scale_le_iff (nat_pos room)]
  generalize magnitude (if e.isError then z else _) = gap, 2 ^ 24 * underflow b.extra = t, padded / _ + 1 = share at *
  have noise := scale_le (nat_nonneg (16777216 - k)) noise
  simp only [Semiring.natCast_add, Semiring.natCast_mul, spare] at shares noise ⊢
  clear same short apart limit spare sums room; grind only

theorem Equation.sharpen_sound {a : Argument} (holds : a.Holds run i) (within : run.Within p box) (positive : 0 < run.grid)
    (reads : ∀ j ∈ e.reads, box[j]!.isBounded) (plain : ¬ e.isError) (near : e.Near (e.summands run.value) (run.argument i)) :
    (e.sharpen box run.grid a).Holds run i := by
  unfold sharpen; split
  · exact holds
  rename_i b budget
  dsimp only; split
  rotate_left
  · exact holds
  simp only [Near, budget, plain] at near
  have least (flip : Bool) := Std.le_trans (scaled_ends run.grid _).1 (scale_le (nat_nonneg run.grid)
    (near.least (by cases flip <;> simp) (Equation.floors_sound within positive reads flip) (by simp [floors]; omega)))
  have below := least false; have above := least true
  simp only [if_true, Bool.false_eq_true, if_false, Ring.neg_mul, Ring.mul_neg, Semiring.one_mul] at below above
  exact holds.within below (Ring.intCast_neg (α := R) _ ▸ OrderedAdd.le_neg_iff.1 above)

theorem Equation.argument_sound {a : Argument} (within : run.Within p box) (positive : 0 < run.grid)
    (follows : e.Follows run.grid run.value run.fine i (run.argument i))
    (found : (e.prepare p run.grid).argument box run.grid p.shift i = some a) :
    a.Holds run i ∧ e.form.Leads (run.z i) (run.h i) (run.fine i) := by
  simp only [Prepared.argument, Option.ite_none_right_eq_some, Option.map_eq_some_iff, List.all_eq_true, Bool.and_eq_true,
    decide_eq_true_eq] at found
  obtain ⟨reads, slack, found, rfl⟩ := found
  have large : 0 < e.scale p.weightBits := Nat.two_pow_pos _
  obtain ⟨inRange, close, up, down, light, few⟩ := Equation.summary_sound (e := e) within positive large reads
  obtain ⟨fits, error⟩ := Equation.slack_sound positive light few found
  obtain ⟨near, leads⟩ := follows (fun j is => (within.bounded (reads j is).2).fine) fits
  refine ⟨?_, leads⟩
  have error := magnitude_le.1 (error _ near); have close := magnitude_le.1 close
  have bias := scaled_ends (R := R) (e.scale p.weightBits * run.grid) e.bias
  have earlier := fun p is => And.imp And.left And.left ((Equation.forall_reads (e := e)).1 reads |>.2 p is)
  have sharp {a} holds := Equation.sharpen_sound (a := a) (e := e) (i := i) holds within positive fun j is => (reads j is).2
  clear light few fits leads follows reads found
  simp only [Prepared.error_eq, Nat.shiftLeft_eq, Nat.add_mul, Nat.add_assoc] at error ⊢
  generalize slack * 2 ^ p.shift + _ = slack at *
  dsimp +instances only [prepare, id] at up down close ⊢
  generalize Tally.withProducts _ _ _ _ _ _ = t at *
  rw [show t.blur * 2 ^ p.shift = (t.summary p.shift).blur from (Nat.shiftLeft_eq ..).symm]
  generalize t.summary p.shift = s at *
  generalize (Rat.ofInt (e.scale p.weightBits * run.grid : Nat) * e.bias) = q at *
  generalize e.scale p.weightBits = scale at *
  push_casts at bias
  have ends {low high : Int} (above : (low : R) ≤ scale * run.z i) (below : scale * run.z i ≤ (high : R)) :
      ((low / scale : Int) : R) ≤ run.z i ∧ run.z i ≤ (divideUp high scale : R) :=
    ⟨(scale_le_iff (nat_pos large)).1 (Std.le_trans (quotient_near low large).1 above), le_divideUp large below⟩
  clear within
  by_cases isError : e.isError <;> simp only [isError, if_true, Bool.false_eq_true, if_false] at error ⊢
  · refine ⟨large, nofun, nofun, ?_, ?_, (ends (high := slack) ?_ ?_).1, (ends (low := -slack) ?_ ?_).2⟩ <;>
      simp only [Run.z, Run.products, weigh, total] <;> push_casts <;> clear ends sharp earlier <;> grind only
  have bounds := ends (low := q.floor - (s.blur + slack : Nat) - s.down) (high := s.up + (q.ceil + (s.blur + slack : Nat)))
    (by rw [Run.z]; push_casts; clear ends sharp earlier; grind only) (by rw [Run.z]; push_casts; clear ends sharp earlier; grind only)
  have holds : Argument.Holds ⟨scale, s.row, e.pairs, q.floor - (s.blur + slack : Nat), q.ceil + (s.blur + slack : Nat), _, _⟩ run i :=
    ⟨large, inRange, earlier, by simp only [Run.z]; push_casts; clear ends sharp earlier bounds; grind only,
      by simp only [Run.z]; push_casts; clear ends sharp earlier bounds; grind only, bounds.1, bounds.2⟩
  split
  · exact sharp holds isError near
  · exact holds

end Netproof
