//! Cuts a JSON list into its items while it is still arriving.

/// The depth of an item: inside the list, inside its array.
const ITEM_DEPTH: usize = 3;

/// Holds one item at a time.
#[derive(Default)]
pub struct Items {
    depth: usize,
    in_string: bool,
    escaped: bool,
    in_array: bool,
    in_item: bool,
    item: Vec<u8>,
    rest: Vec<u8>,
}

impl Items {
    /// Calls `each` with every item that `chunk` completes.
    pub fn feed(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) {
        let (mut start, mut at) = (0, 0);
        while at < chunk.len() {
            if self.in_string {
                at = self.skip_string(chunk, at);
                continue;
            }
            match chunk[at] {
                b'"' => self.in_string = true,
                byte @ (b'{' | b'[') => {
                    self.depth += 1;
                    if self.depth == ITEM_DEPTH - 1 {
                        self.in_array = byte == b'[';
                    } else if self.depth == ITEM_DEPTH && self.in_array {
                        self.rest.extend_from_slice(&chunk[start..at]);
                        self.rest.push(b'0');
                        (start, self.in_item) = (at, true);
                    }
                }
                b'}' | b']' => {
                    if self.depth == ITEM_DEPTH && self.in_item {
                        self.item.extend_from_slice(&chunk[start..=at]);
                        each(&self.item);
                        self.item.clear();
                        (start, self.in_item) = (at + 1, false);
                    }
                    self.depth = self.depth.saturating_sub(1);
                }
                _ => {}
            }
            at += 1;
        }
        if self.in_item { &mut self.item } else { &mut self.rest }.extend_from_slice(&chunk[start..]);
    }

    /// The list with a zero in place of each item. It is valid JSON only if the whole list came.
    pub fn rest(&self) -> &[u8] {
        &self.rest
    }

    fn skip_string(&mut self, chunk: &[u8], at: usize) -> usize {
        if std::mem::take(&mut self.escaped) {
            return at + 1;
        }
        let Some(found) = memchr::memchr2(b'"', b'\\', &chunk[at..]) else { return chunk.len() };
        self.escaped = chunk[at + found] == b'\\';
        self.in_string = self.escaped;
        at + found + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_same_items_wherever_the_chunks_end() {
        let want = [r#"{"a":"}\"\\","b":[{"c":[]}]}"#, "{}"];
        let list = format!(r#"{{"kind":"[","items":[{},{}],"metadata":{{"x":{{}}}}}}"#, want[0], want[1]);
        for size in 1..=list.len() {
            let (mut items, mut found) = (Items::default(), Vec::new());
            for chunk in list.as_bytes().chunks(size) {
                items.feed(chunk, |item| found.push(String::from_utf8(item.into()).unwrap()));
            }
            assert_eq!(found, want);
            assert_eq!(items.rest(), br#"{"kind":"[","items":[0,0],"metadata":{"x":{}}}"#);
        }
    }
}
