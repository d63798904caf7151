//! Remembers who touched each element, to find races and reads of what was never written.

use super::program::Site;

/// One thread's access.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// The block's position in the grid, x fastest.
    pub block: u64,
    /// How many barriers the block had passed.
    pub barriers: u32,
    pub thread: u32,
    pub site: Site,
}

impl Access {
    /// Whether nothing orders this access before a `later` one.
    fn races_with(&self, later: &Self) -> bool {
        self.block != later.block
            || (self.barriers == later.barriers && self.thread != later.thread)
    }
}

/// What is wrong with an access.
pub enum Hazard {
    Unwritten,
    /// It races with this earlier access, which `"read"` or `"wrote"`.
    Race(Access, &'static str),
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Option<Access>,
    /// Whatever write races with some read since the last one, races with one of these.
    reads: [Option<Access>; 2],
}

const PAGE: usize = 256;

/// The history of one memory. It takes room only for the pages that are touched.
#[derive(Default)]
pub struct Shadow {
    pages: Vec<Option<Box<[Cell; PAGE]>>>,
}

impl Shadow {
    fn cell(&mut self, index: usize) -> &mut Cell {
        if self.pages.len() <= index / PAGE {
            self.pages.resize(index / PAGE + 1, None);
        }
        let page =
            self.pages[index / PAGE].get_or_insert_with(|| Box::new([Cell::default(); PAGE]));
        &mut page[index % PAGE]
    }

    pub fn read(
        &mut self,
        index: usize,
        access: Access,
        starts_written: bool,
    ) -> Result<(), Hazard> {
        let cell = self.cell(index);
        match cell.write {
            Some(write) if write.races_with(&access) => return Err(Hazard::Race(write, "wrote")),
            None if !starts_written => return Err(Hazard::Unwritten),
            _ => {}
        }
        match cell.reads[0] {
            Some(read) if read.races_with(&access) => cell.reads[1] = Some(access),
            Some(read) if read.barriers == access.barriers => {}
            _ => cell.reads = [Some(access), None],
        }
        Ok(())
    }

    pub fn write(&mut self, index: usize, access: Access) -> Result<(), Hazard> {
        let cell = self.cell(index);
        let earlier = [(cell.write, "wrote"), (cell.reads[0], "read"), (cell.reads[1], "read")];
        for (earlier, verb) in earlier {
            if let Some(earlier) = earlier.filter(|earlier| earlier.races_with(&access)) {
                return Err(Hazard::Race(earlier, verb));
            }
        }
        *cell = Cell { write: Some(access), reads: [None; 2] };
        Ok(())
    }
}
