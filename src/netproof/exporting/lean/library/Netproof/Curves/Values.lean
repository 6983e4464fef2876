import Netproof.Field
import Netproof.Statement.Curves
/-! Every operation gives some value at every rational number, so that no theorem is empty. -/
namespace Netproof

theorem root_gives_some {x : Rat} (nonneg : 0 ≤ x) : ∃ y : Rat, Formula.root.Gives x y := by
  simp only [Formula.Gives, ofRat_self, Rat.mkRat_eq_div, Rat.intCast_natCast, show ((10 ^ 60 : Nat) : Rat) = 10 ^ 60 by decide +kernel]
  have many : (1 : Rat) ≤ 10 ^ 60 := by decide +kernel
  generalize (10 ^ 60 : Rat) = p at *
  have positive : 0 < p := by grind only
  have area := Rat.mul_pos positive positive
  obtain ⟨whole, same⟩ := Int.eq_ofNat_of_zero_le
    (Rat.le_floor_iff.2 (Rat.mul_nonneg (Rat.le_of_lt area) nonneg) : 0 ≤ (p * p * x).floor)
  have low := (p * p * x).floor_le; have high := (p * p * x).lt_floor_add_one
  have below := Rat.natCast_le_natCast.2 (Nat.sqrt_le whole)
  have above := Rat.natCast_le_natCast.2 (Nat.succ_le_of_lt (Nat.lt_succ_sqrt whole))
  simp only [same, Rat.intCast_add, Rat.intCast_natCast, Rat.intCast_one] at low high
  simp only [Nat.succ_eq_add_one, Rat.natCast_mul, Rat.natCast_add, show ((1 : Nat) : Rat) = 1 from rfl] at below above
  generalize whole.sqrt = k at *
  have scaled (n : Nat) : ∃ r : Rat, (n : Rat) / p = r ∧ (n : Rat) = p * r ∧ 0 ≤ p * r :=
    have same : (n : Rat) = p * (n / p) := by rw [Rat.mul_comm, Rat.div_mul_cancel (Rat.ne_of_gt positive)]
    ⟨_, rfl, same, same ▸ Rat.natCast_nonneg⟩
  obtain ⟨y, -, value, sign⟩ := scaled k
  have first : p * y * (p * y) ≤ p * p * x := value ▸ Rat.le_trans below low
  have second : p * p * x < (p * y + 1) * (p * y + 1) := by rw [← value]; clear value first scaled same; grind only
  have under : y * y ≤ x := (scale_le_iff area).1 (by clear value scaled same below above; grind only)
  clear same low high below above
  refine ⟨y, fun _ => ⟨?_, fun n => ?_⟩⟩
  · have := scale_le (Rat.le_of_lt positive) under; have := scale_le (Rat.le_of_lt positive) (square_nonneg (y - 1))
    rw [← magnitude_neg, magnitude, if_pos (by clear value scaled; grind only), ← scale_le_iff positive]
    clear value scaled; grind only
  obtain ⟨r, same, multiple, nonneg⟩ := scaled n
  rw [same]; clear scaled same
  refine ⟨fun less => (scale_le_iff positive).1 ?_, fun more => (scale_le_iff positive).1 (le_of_square_le nonneg ?_)⟩
  · rw [← multiple, ← value, Rat.natCast_le_natCast]
    refine Nat.le_of_not_lt fun more => ?_
    have more := Rat.natCast_le_natCast.2 (Nat.mul_le_mul more more)
    simp only [Nat.succ_eq_add_one, Rat.natCast_mul, Rat.natCast_add, show ((1 : Nat) : Rat) = 1 from rfl, multiple, value] at more
    have := scale_le (Rat.le_of_lt area) less; clear value multiple; grind only
  · have := scale_le (Rat.le_of_lt area) more; clear value multiple; grind only

theorem Formula.gives_some (f : Formula) (x : Rat) : ∃ y : Rat, f.Gives x y := by
  induction f generalizing x with
  | z | square => exact ⟨_, rfl⟩
  | within centre => exact ⟨centre, by simp only [Gives, ofRat_self, Rat.sub_self, magnitude_zero, Rat.abs_nonneg]⟩
  | inverse => exact ⟨_, Rat.mul_inv_cancel x⟩
  | root => exact if nonneg : 0 ≤ x then root_gives_some nonneg else ⟨0, (absurd · nonneg)⟩
  | add _ _ first second | mul _ _ first second =>
    exact (first x).elim fun u left => (second x).elim fun v right => ⟨_, u, v, left, right, rfl⟩
  | of _ _ outer inner => exact (inner x).elim fun u first => (outer u).imp fun _ => (⟨u, first, ·⟩)
  | cases edge _ _ upTo beyond =>
    by_cases side : x ≤ ofRat edge
    · exact (upTo x).imp fun _ gives => ⟨fun _ => gives, (absurd side <| Rat.not_le.2 ·)⟩
    · exact (beyond x).imp fun _ gives => ⟨(absurd · side), fun _ => gives⟩

def Operation.usable : Operation → Bool
  | .quantise size least greatest => 0 < size && least ≤ greatest
  | _ => true

theorem Operation.gives_some {o : Operation} (usable : o.usable) (z : Rat) : ∃ h : Rat, o.Gives z h := by
  cases o with
  | polyline => exact ⟨_, rfl⟩
  | formula f => exact f.gives_some z
  | step => exact if side : z ≤ 0 then ⟨0, .inl ⟨side, rfl⟩⟩ else ⟨1, .inr ⟨Rat.not_le.1 side, rfl⟩⟩
  | floor => exact ⟨z.floor, z.floor, (ofRat_self _).symm, z.floor_le, by simpa using z.lt_floor_add_one⟩
  | quantise size least greatest =>
    simp only [Operation.usable, Bool.and_eq_true, decide_eq_true_eq] at usable
    obtain ⟨q, rfl⟩ : ∃ q, z = size * q := ⟨z / size, by have := usable.1; grind only⟩
    obtain ⟨n, low, high⟩ : ∃ n : Int, (n - q ≤ 1 / 2 ∧ (n % 2 = 1 → n - q < 1 / 2)) ∧ q - n ≤ 1 / 2 ∧ (n % 2 = 1 → q - n < 1 / 2) := by
      have low := (q + 1 / 2).floor_le; have high := (q + 1 / 2).lt_floor_add_one
      generalize (q + 1 / 2).floor = n at *; rw [Rat.intCast_add, Rat.intCast_one] at high
      by_cases tie : n % 2 = 1 ∧ n = q + 1 / 2
      · refine ⟨n - 1, ?_⟩
        simp only [show ¬ (n - 1) % 2 = 1 by omega, Rat.intCast_sub, Rat.intCast_one]; have := tie.2; clear tie; grind only
      · exact ⟨n, by generalize (n % 2 = 1) = odd at *; grind only⟩
    have side {code : Int} {gap own : Rat} (within : own ≤ 1 / 2 ∧ (n % 2 = 1 → own < 1 / 2)) (nearer : code = n ∧ gap = own ∨ gap < own) :
        size * gap ≤ size / 2 ∧ (code % 2 = 1 → size * gap < size / 2) := by
      have weak := @scale_le Rat _ _ _ _ _ _ gap (1 / 2) size (Rat.le_of_lt usable.1); have strict := @scale_lt Rat _ _ _ _ _ _ gap (1 / 2) size usable.1
      clear low high usable
      rcases nearer with ⟨rfl, rfl⟩ | _
      · generalize (code % 2 = 1) = odd at *; grind only
      · have := within.1; clear within; generalize (code % 2 = 1) = odd; grind only
    have apart {a b : Int} (order : a ≤ b) : a = b ∨ (a : Rat) < b := (Int.le_iff_eq_or_lt.1 order).imp_right Rat.intCast_lt_intCast.2
    obtain ⟨code, clamped⟩ : ∃ code, code = max least (min greatest n) := ⟨_, rfl⟩
    refine ⟨_, code, by omega, by omega, rfl, fun inner => ?_, fun inner => ?_⟩ <;> simp only [ofRat_self]
    · rw [show code * size - size * q = size * (code - q) by clear side apart clamped low high; grind only]
      exact side low ((apart (show code ≤ n by omega)).imp (fun same => ⟨same, by rw [same]⟩) (by clear side apart clamped low high inner; grind only))
    · rw [show size * q - code * size = size * (q - code) by clear side apart clamped low high; grind only]
      exact side high ((apart (show n ≤ code by omega)).imp (fun same => ⟨same.symm, by rw [same]⟩) (by clear side apart clamped low high inner; grind only))

end Netproof
