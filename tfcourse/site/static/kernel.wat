;; The matrix products of a model in the page, in WebAssembly text. See docs/int8.md.
;;
;; An expression is (operation operand ...). A v128 is 16 bytes, which one instruction treats as four
;; floats (f32x4), four integers (i32x4) or eight short integers (i16x8). An array is the address of
;; its first byte in Python's own memory. tfcourse/workshop/kernel.py checks every size beforehand.
;;
;; The 8-bit weights lie in tiles of 8 rows by 64 columns, 512 bytes each, with 8 scales to a tile.
;; A tile holds columns 0 and 1 of all its rows, then columns 2 and 3, and so on. That suits
;; i32x4.dot_i16x8_s, which multiplies eight pairs of numbers and adds neighbours: given two inputs,
;; repeated four times, it advances the sums of four rows at once.
(module
  (import "python" "memory" (memory 0))

  (func $sum (param $four v128) (result f32)
    (f32.add
      (f32.add (f32x4.extract_lane 0 (local.get $four)) (f32x4.extract_lane 1 (local.get $four)))
      (f32.add (f32x4.extract_lane 2 (local.get $four)) (f32x4.extract_lane 3 (local.get $four)))))

  ;; The dot product of two arrays of floats, each of `bytes` bytes: a multiple of 32.
  (func $dot (param $a i32) (param $b i32) (param $bytes i32) (result f32)
    (local $end i32) (local $even v128) (local $odd v128)
    (local.set $end (i32.add (local.get $a) (local.get $bytes)))
    (loop $eights
      (local.set $even (f32x4.add (local.get $even)
        (f32x4.mul (v128.load (local.get $a)) (v128.load (local.get $b)))))
      (local.set $odd (f32x4.add (local.get $odd)
        (f32x4.mul (v128.load offset=16 (local.get $a)) (v128.load offset=16 (local.get $b)))))
      (local.set $b (i32.add (local.get $b) (i32.const 32)))
      (br_if $eights (i32.ne (local.get $end)
        (local.tee $a (i32.add (local.get $a) (i32.const 32))))))
    (call $sum (f32x4.add (local.get $even) (local.get $odd))))

  ;; Multiply 64 inputs by their columns' gains, and round them to 16 bits. This writes 132 bytes at
  ;; `to`: the integers, and then their scale. NaN or infinity goes into the scale, and so into
  ;; every output.
  (func $round_block (param $x i32) (param $gains i32) (param $to i32)
    (local $i i32) (local $largest v128) (local $four v128)
    (loop $fours
      ;; The bits of positive floats sort as integers do, with NaN above all.
      (local.set $largest (i32x4.max_u (local.get $largest) (f32x4.abs (f32x4.mul
        (v128.load (i32.add (local.get $x) (local.get $i)))
        (v128.load (i32.add (local.get $gains) (local.get $i)))))))
      (br_if $fours (i32.ne (i32.const 256) (local.tee $i (i32.add (local.get $i) (i32.const 16))))))
    ;; Swap halves and then neighbours, so that all four lanes hold the largest.
    (local.set $largest (i32x4.max_u (local.get $largest)
      (i8x16.shuffle 8 9 10 11 12 13 14 15 0 1 2 3 4 5 6 7 (local.get $largest) (local.get $largest))))
    (local.set $largest (i32x4.max_u (local.get $largest)
      (i8x16.shuffle 4 5 6 7 0 1 2 3 12 13 14 15 8 9 10 11 (local.get $largest) (local.get $largest))))
    (f32.store offset=128 (local.get $to)
      (f32.div (f32x4.extract_lane 0 (local.get $largest)) (f32.const 32767)))
    (local.set $i (i32.const 0))
    (loop $fours
      (local.set $four (f32x4.mul
        (v128.load (i32.add (local.get $x) (local.get $i)))
        (v128.load (i32.add (local.get $gains) (local.get $i)))))
      ;; A block of zeros gives 0 / 0, which the conversion to integers makes 0.
      (local.set $four (i32x4.trunc_sat_f32x4_s (f32x4.nearest (f32x4.mul
        (f32x4.div (local.get $four) (local.get $largest))
        (v128.const f32x4 32767 32767 32767 32767)))))
      (v128.store64_lane 0 (local.get $to) (i16x8.narrow_i32x4_s (local.get $four) (local.get $four)))
      (local.set $to (i32.add (local.get $to) (i32.const 8)))
      (br_if $fours (i32.ne (i32.const 256) (local.tee $i (i32.add (local.get $i) (i32.const 16)))))))

  ;; Turn a tile's eight integer sums back into floats, and add them to eight outputs. `x_end` is
  ;; the end of the block of inputs, where its scale is.
  (func $add_tile
    (param $out i32) (param $low v128) (param $high v128) (param $scales i32) (param $x_end i32)
    (local $x_scale v128)
    (local.set $x_scale (v128.load32_splat (local.get $x_end)))
    (v128.store (local.get $out) (f32x4.add (v128.load (local.get $out))
      (f32x4.mul (local.get $x_scale)
        (f32x4.mul (f32x4.convert_i32x4_s (local.get $low)) (v128.load (local.get $scales))))))
    (v128.store offset=16 (local.get $out) (f32x4.add (v128.load offset=16 (local.get $out))
      (f32x4.mul (local.get $x_scale)
        (f32x4.mul (f32x4.convert_i32x4_s (local.get $high))
          (v128.load offset=16 (local.get $scales)))))))

  ;; One token and 8 rows. Each weight is used once, so the speed is that of reading memory, and
  ;; that is over twice as fast when the addresses only ever rise.
  (func $one_token
    (param $x i32) (param $tiles i32) (param $scales i32) (param $blocks i32) (param $out i32)
    (local $end i32) (local $pair v128) (local $next v128) (local $low v128) (local $high v128)
    (loop $each_block
      (local.set $low (local.tee $high (v128.const i32x4 0 0 0 0)))
      (local.set $end (i32.add (local.get $x) (i32.const 128)))
      (loop $two_pairs
        (local.set $pair (v128.load32_splat (local.get $x)))
        (local.set $next (v128.load32_splat offset=4 (local.get $x)))
        (local.set $low (i32x4.add (local.get $low) (i32x4.add
          (i32x4.dot_i16x8_s (local.get $pair) (v128.load8x8_s (local.get $tiles)))
          (i32x4.dot_i16x8_s (local.get $next) (v128.load8x8_s offset=16 (local.get $tiles))))))
        (local.set $high (i32x4.add (local.get $high) (i32x4.add
          (i32x4.dot_i16x8_s (local.get $pair) (v128.load8x8_s offset=8 (local.get $tiles)))
          (i32x4.dot_i16x8_s (local.get $next) (v128.load8x8_s offset=24 (local.get $tiles))))))
        (local.set $tiles (i32.add (local.get $tiles) (i32.const 32)))
        (br_if $two_pairs (i32.ne (local.get $end)
          (local.tee $x (i32.add (local.get $x) (i32.const 8))))))
      (call $add_tile (local.get $out) (local.get $low) (local.get $high) (local.get $scales) (local.get $x))
      (local.set $x (i32.add (local.get $x) (i32.const 4)))
      (local.set $scales (i32.add (local.get $scales) (i32.const 32)))
      (br_if $each_block (local.tee $blocks (i32.sub (local.get $blocks) (i32.const 1))))))

  ;; Four tokens and 8 rows. Each weight is read once for all four, and the 32 sums stay in
  ;; registers. `out_step` is the number of bytes from one token's outputs to the next one's.
  (func $four_tokens
    (param $x i32) (param $tiles i32) (param $scales i32) (param $blocks i32) (param $out i32)
    (param $out_step i32)
    (local $x1 i32) (local $x2 i32) (local $x3 i32) (local $x_step i32) (local $end i32)
    (local $low v128) (local $high v128) (local $pair v128)
    (local $low0 v128) (local $low1 v128) (local $low2 v128) (local $low3 v128)
    (local $high0 v128) (local $high1 v128) (local $high2 v128) (local $high3 v128)
    (local.set $x_step (i32.mul (local.get $blocks) (i32.const 132)))
    (loop $each_block
      (local.set $low0 (local.tee $low1 (local.tee $low2 (local.tee $low3
        (local.tee $high0 (local.tee $high1 (local.tee $high2 (local.tee $high3
          (v128.const i32x4 0 0 0 0)))))))))
      (local.set $end (i32.add (local.get $x) (i32.const 128)))
      (local.set $x1 (i32.add (local.get $x) (local.get $x_step)))
      (local.set $x2 (i32.add (local.get $x1) (local.get $x_step)))
      (local.set $x3 (i32.add (local.get $x2) (local.get $x_step)))
      (loop $each_pair
        (local.set $low (v128.load8x8_s (local.get $tiles)))
        (local.set $high (v128.load8x8_s offset=8 (local.get $tiles)))
        (local.set $pair (v128.load32_splat (local.get $x)))
        (local.set $low0 (i32x4.add (local.get $low0) (i32x4.dot_i16x8_s (local.get $pair) (local.get $low))))
        (local.set $high0 (i32x4.add (local.get $high0) (i32x4.dot_i16x8_s (local.get $pair) (local.get $high))))
        (local.set $pair (v128.load32_splat (local.get $x1)))
        (local.set $low1 (i32x4.add (local.get $low1) (i32x4.dot_i16x8_s (local.get $pair) (local.get $low))))
        (local.set $high1 (i32x4.add (local.get $high1) (i32x4.dot_i16x8_s (local.get $pair) (local.get $high))))
        (local.set $pair (v128.load32_splat (local.get $x2)))
        (local.set $low2 (i32x4.add (local.get $low2) (i32x4.dot_i16x8_s (local.get $pair) (local.get $low))))
        (local.set $high2 (i32x4.add (local.get $high2) (i32x4.dot_i16x8_s (local.get $pair) (local.get $high))))
        (local.set $pair (v128.load32_splat (local.get $x3)))
        (local.set $low3 (i32x4.add (local.get $low3) (i32x4.dot_i16x8_s (local.get $pair) (local.get $low))))
        (local.set $high3 (i32x4.add (local.get $high3) (i32x4.dot_i16x8_s (local.get $pair) (local.get $high))))
        (local.set $tiles (i32.add (local.get $tiles) (i32.const 16)))
        (local.set $x1 (i32.add (local.get $x1) (i32.const 4)))
        (local.set $x2 (i32.add (local.get $x2) (i32.const 4)))
        (local.set $x3 (i32.add (local.get $x3) (i32.const 4)))
        (br_if $each_pair (i32.ne (local.get $end)
          (local.tee $x (i32.add (local.get $x) (i32.const 4))))))
      (call $add_tile (local.get $out)
        (local.get $low0) (local.get $high0) (local.get $scales) (local.get $x))
      (call $add_tile (i32.add (local.get $out) (local.get $out_step))
        (local.get $low1) (local.get $high1) (local.get $scales) (local.get $x1))
      (call $add_tile (i32.add (local.get $out) (i32.mul (local.get $out_step) (i32.const 2)))
        (local.get $low2) (local.get $high2) (local.get $scales) (local.get $x2))
      (call $add_tile (i32.add (local.get $out) (i32.mul (local.get $out_step) (i32.const 3)))
        (local.get $low3) (local.get $high3) (local.get $scales) (local.get $x3))
      (local.set $x (i32.add (local.get $x) (i32.const 4)))
      (local.set $scales (i32.add (local.get $scales) (i32.const 32)))
      (br_if $each_block (local.tee $blocks (i32.sub (local.get $blocks) (i32.const 1))))))

  ;; Round one token's inputs, and start each of its outputs at what the columns' means add to it.
  (func $begin_token
    (param $x i32) (param $means i32) (param $gains i32) (param $blocks i32) (param $rounded i32)
    (param $out i32) (param $out_end i32)
    (local $start v128)
    (local.set $start (f32x4.splat
      (call $dot (local.get $x) (local.get $means) (i32.mul (local.get $blocks) (i32.const 256)))))
    (loop $fours
      (v128.store (local.get $out) (local.get $start))
      (br_if $fours (i32.ne (local.get $out_end)
        (local.tee $out (i32.add (local.get $out) (i32.const 16))))))
    (loop $each_block
      (call $round_block (local.get $x) (local.get $gains) (local.get $rounded))
      (local.set $x (i32.add (local.get $x) (i32.const 256)))
      (local.set $gains (i32.add (local.get $gains) (i32.const 256)))
      (local.set $rounded (i32.add (local.get $rounded) (i32.const 132)))
      (br_if $each_block (local.tee $blocks (i32.sub (local.get $blocks) (i32.const 1))))))

  ;; out = x @ matrix.T, for floats x of shape (tokens, 64 * blocks). `matrix` points to six
  ;; integers, which are read first. The rows come in eights. `rounded` is space to work in.
  (func (export "project")
    (param $matrix i32) (param $x i32) (param $tokens i32) (param $rounded i32) (param $out i32)
    (local $tiles i32) (local $scales i32) (local $means i32) (local $gains i32)
    (local $rows i32) (local $blocks i32) (local $x_step i32) (local $out_step i32)
    (local $token i32) (local $its_x i32) (local $its_out i32)
    (local.set $tiles (i32.load (local.get $matrix)))
    (local.set $scales (i32.load offset=4 (local.get $matrix)))
    (local.set $means (i32.load offset=8 (local.get $matrix)))
    (local.set $gains (i32.load offset=12 (local.get $matrix)))
    (local.set $rows (i32.load offset=16 (local.get $matrix)))
    (local.set $blocks (i32.load offset=20 (local.get $matrix)))
    (local.set $x_step (i32.mul (local.get $blocks) (i32.const 132)))
    (local.set $out_step (i32.mul (local.get $rows) (i32.const 4)))
    (loop $each_token
      (local.set $its_out (i32.add (local.get $out) (i32.mul (local.get $token) (local.get $out_step))))
      (call $begin_token (local.get $x) (local.get $means) (local.get $gains) (local.get $blocks)
        (i32.add (local.get $rounded) (i32.mul (local.get $token) (local.get $x_step)))
        (local.get $its_out) (i32.add (local.get $its_out) (local.get $out_step)))
      (local.set $x (i32.add (local.get $x) (i32.mul (local.get $blocks) (i32.const 256))))
      (br_if $each_token (i32.ne (local.get $tokens)
        (local.tee $token (i32.add (local.get $token) (i32.const 1))))))
    ;; All tokens pass by 8 rows while those are in the processor's cache.
    (loop $each_8_rows
      (local.set $token (i32.const 0))
      (loop $each_token
        (local.set $its_x (i32.add (local.get $rounded) (i32.mul (local.get $token) (local.get $x_step))))
        (local.set $its_out (i32.add (local.get $out) (i32.mul (local.get $token) (local.get $out_step))))
        (if (i32.le_u (i32.add (local.get $token) (i32.const 4)) (local.get $tokens))
          (then
            (call $four_tokens (local.get $its_x) (local.get $tiles) (local.get $scales)
              (local.get $blocks) (local.get $its_out) (local.get $out_step))
            (local.set $token (i32.add (local.get $token) (i32.const 4))))
          (else
            (call $one_token (local.get $its_x) (local.get $tiles) (local.get $scales)
              (local.get $blocks) (local.get $its_out))
            (local.set $token (i32.add (local.get $token) (i32.const 1)))))
        (br_if $each_token (i32.ne (local.get $token) (local.get $tokens))))
      (local.set $tiles (i32.add (local.get $tiles) (i32.mul (local.get $blocks) (i32.const 512))))
      (local.set $scales (i32.add (local.get $scales) (i32.mul (local.get $blocks) (i32.const 32))))
      (local.set $out (i32.add (local.get $out) (i32.const 32)))
      (br_if $each_8_rows (local.tee $rows (i32.sub (local.get $rows) (i32.const 8))))))

  ;; Attention's two products are in float32. In both, each head has `queries` rows in `a`, and
  ;; `keys` rows of `width` floats in `b`. The width is a multiple of 16.

  ;; out = a @ b.T for each head: the scores, from queries and keys.
  (func (export "match_rows")
    (param $a i32) (param $b i32) (param $out i32)
    (param $heads i32) (param $queries i32) (param $keys i32) (param $width i32)
    (local $bytes i32) (local $left i32) (local $row i32) (local $b_end i32)
    (local.set $bytes (i32.mul (local.get $width) (i32.const 4)))
    (loop $each_head
      (local.set $b_end (i32.add (local.get $b) (i32.mul (local.get $keys) (local.get $bytes))))
      (local.set $left (local.get $queries))
      (loop $each_query
        (local.set $row (local.get $b))
        (loop $each_key
          (f32.store (local.get $out) (call $dot (local.get $a) (local.get $row) (local.get $bytes)))
          (local.set $out (i32.add (local.get $out) (i32.const 4)))
          (br_if $each_key (i32.ne (local.get $b_end)
            (local.tee $row (i32.add (local.get $row) (local.get $bytes))))))
        (local.set $a (i32.add (local.get $a) (local.get $bytes)))
        (br_if $each_query (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (local.set $b (local.get $b_end))
      (br_if $each_head (local.tee $heads (i32.sub (local.get $heads) (i32.const 1))))))

  ;; 16 columns of a weighted sum of rows, which lie `bytes` apart.
  (func $mix_16_columns
    (param $weights i32) (param $row i32) (param $keys i32) (param $bytes i32) (param $out i32)
    (local $weight v128) (local $a v128) (local $b v128) (local $c v128) (local $d v128)
    (loop $each_key
      (local.set $weight (v128.load32_splat (local.get $weights)))
      (local.set $a (f32x4.add (local.get $a) (f32x4.mul (local.get $weight) (v128.load (local.get $row)))))
      (local.set $b (f32x4.add (local.get $b) (f32x4.mul (local.get $weight) (v128.load offset=16 (local.get $row)))))
      (local.set $c (f32x4.add (local.get $c) (f32x4.mul (local.get $weight) (v128.load offset=32 (local.get $row)))))
      (local.set $d (f32x4.add (local.get $d) (f32x4.mul (local.get $weight) (v128.load offset=48 (local.get $row)))))
      (local.set $weights (i32.add (local.get $weights) (i32.const 4)))
      (local.set $row (i32.add (local.get $row) (local.get $bytes)))
      (br_if $each_key (local.tee $keys (i32.sub (local.get $keys) (i32.const 1)))))
    (v128.store (local.get $out) (local.get $a))
    (v128.store offset=16 (local.get $out) (local.get $b))
    (v128.store offset=32 (local.get $out) (local.get $c))
    (v128.store offset=48 (local.get $out) (local.get $d)))

  ;; out = a @ b for each head: the result, from attention's weights and the values.
  (func (export "mix_rows")
    (param $a i32) (param $b i32) (param $out i32)
    (param $heads i32) (param $queries i32) (param $keys i32) (param $width i32)
    (local $bytes i32) (local $left i32) (local $column i32)
    (local.set $bytes (i32.mul (local.get $width) (i32.const 4)))
    (loop $each_head
      (local.set $left (local.get $queries))
      (loop $each_query
        (local.set $column (i32.const 0))
        (loop $each_16_columns
          (call $mix_16_columns (local.get $a) (i32.add (local.get $b) (local.get $column))
            (local.get $keys) (local.get $bytes) (local.get $out))
          (local.set $out (i32.add (local.get $out) (i32.const 64)))
          (br_if $each_16_columns (i32.ne (local.get $bytes)
            (local.tee $column (i32.add (local.get $column) (i32.const 64))))))
        (local.set $a (i32.add (local.get $a) (i32.mul (local.get $keys) (i32.const 4))))
        (br_if $each_query (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (local.set $b (i32.add (local.get $b) (i32.mul (local.get $keys) (local.get $bytes))))
      (br_if $each_head (local.tee $heads (i32.sub (local.get $heads) (i32.const 1)))))))
