//! Spends a budget on the best pieces for a question.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::budget::Budget;
use crate::limits::{HEADING_BYTES, LEFT_OUT_PLACES_MAX, MARGIN_LINES_MAX, MISFITS_MAX};
use crate::pack::{Block, room_for_code};
use crate::rank::Ranked;
use crate::tree::Tree;
use crate::{LeftOut, Pack};

/// `ranked` is in the order in which to spend.
pub(crate) fn fill(tree: &Tree, ranked: &[Ranked], budget: Budget) -> Pack {
    let everything: Vec<_> = ranked.iter().map(|piece| Block::new(piece.file, piece.lines.clone())).collect();
    let mut chosen = choose(tree, ranked, &everything, room_for_code(budget));
    loop {
        let blocks = arrange(tree, &chosen);
        if let Some(pack) = Pack::write(tree, &blocks, left_out(tree, ranked, &blocks), budget) {
            return pack;
        }
        if chosen.pop().is_none() {
            return Pack::default();
        }
    }
}

fn choose(tree: &Tree, ranked: &[Ranked], blocks: &[Block], room: Budget) -> Vec<Block> {
    let mut choice = Choice { tree, left: room, blocks: Vec::new(), lines: FxHashSet::default() };
    if let (Some(best), Some(block)) = (ranked.first(), blocks.first()) {
        // The best definition is shown whole, unless that would crowd out the rest, as a long docstring can.
        let whole = Block::new(best.file, best.whole.clone());
        let is_shown = (room.share(4).fits(&whole.text(tree)) && choice.take(&whole)) || choice.take(block);
        if let Some(cut) = (!is_shown).then(|| block.cut_to(room, best.focus, tree)).flatten() {
            choice.left = room.after(&cut.text(tree)).unwrap_or(room);
            choice.lines.extend(cut.lines.clone().map(|line| (cut.file, line)));
            choice.blocks.push(cut);
        }
    }
    // The line that failed is shown even if its piece is too large for a small budget.
    if let Some((piece, block)) = ranked.iter().zip(blocks).find(|(piece, _)| piece.is_failure)
        && !room.share(2).fits(&block.text(tree))
        && !choice.lines.contains(&(piece.file, piece.focus))
        && let Some(cut) = block.cut_to(choice.left.share(2), piece.focus, tree)
    {
        choice.take(&cut);
    }
    let mut misfits = 0;
    for block in blocks {
        misfits = if choice.take(block) { 0 } else { misfits + 1 };
        if misfits == MISFITS_MAX {
            break;
        }
    }
    choice.blocks
}

struct Choice<'a> {
    tree: &'a Tree,
    left: Budget,
    blocks: Vec<Block>,
    /// Each chosen line, with its file.
    lines: FxHashSet<(usize, usize)>,
}

impl Choice<'_> {
    /// Whether the block is now among those chosen.
    fn take(&mut self, block: &Block) -> bool {
        let (source, Range { start, end }) = (&self.tree.sources[block.file], block.lines.clone());
        let is_chosen = |line: &usize| self.lines.contains(&(block.file, *line));
        if (start..end).all(|line| is_chosen(&line)) {
            return true;
        }
        // Near a chosen block, it shares that one's heading, and pays for the lines between if they cost less.
        let is_near = |lines: Range<usize>| source.lines(lines).len() <= HEADING_BYTES;
        let above = (0..start).rev().take_while(|&line| is_near(line + 1..start)).find(is_chosen);
        let below = (end..source.line_count()).take_while(|&line| is_near(end..line)).find(is_chosen);
        let margin =
            (end..source.line_count()).take(MARGIN_LINES_MAX).take_while(|&line| source.is_blank(line)).count();
        let joined = Block::new(block.file, above.map_or(start, |line| line + 1)..below.unwrap_or(end + margin));
        let left = match (above, below) {
            (None, None) => self.left.after(&joined.text(self.tree)),
            (Some(_), Some(_)) => self.left.with(&joined.heading(self.tree)).after(&joined.body(self.tree)),
            _ => self.left.after(&joined.body(self.tree)),
        };
        let Some(left) = left else { return false };
        self.left = left;
        self.lines.extend(joined.lines.clone().map(|line| (block.file, line)));
        self.blocks.push(joined);
        true
    }
}

/// Files in the order of their best block, lines in the order of the file, and neighbours joined.
fn arrange(tree: &Tree, chosen: &[Block]) -> Vec<Block> {
    let mut order = FxHashMap::default();
    for (position, block) in chosen.iter().enumerate() {
        order.entry(block.file).or_insert(position);
    }
    let mut blocks = chosen.to_vec();
    blocks.sort_by_key(|block| (order.get(&block.file).copied(), block.lines.start));
    blocks.dedup_by(|next, block| {
        let between = block.lines.end..next.lines.start;
        let joins = next.file == block.file && tree.sources[block.file].lines(between).trim().is_empty();
        if joins {
            block.lines.end = block.lines.end.max(next.lines.end);
        }
        joins
    });
    blocks
}

fn left_out(tree: &Tree, ranked: &[Ranked], blocks: &[Block]) -> LeftOut {
    let shown: FxHashSet<_> =
        blocks.iter().flat_map(|block| block.lines.clone().map(|line| (block.file, line))).collect();
    let mut missing: Vec<_> =
        ranked.iter().filter(|piece| piece.lines.clone().any(|line| !shown.contains(&(piece.file, line)))).collect();
    missing.sort_by(|a, b| b.chance.total_cmp(&a.chance));
    let place = |piece: &&Ranked| Block::new(piece.file, piece.lines.clone()).place(tree, piece.definition);
    LeftOut {
        over_budget: missing.len(),
        next: missing.iter().take(LEFT_OUT_PLACES_MAX).map(place).collect(),
        ..LeftOut::default()
    }
}
