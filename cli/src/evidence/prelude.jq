# What jq has and jaq lacks.
def IN(source): . as $value | any(source; . == $value);
def IN(values; source): any(values; IN(source));
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def leaf_paths: paths(scalars);
def cell(text): if type == "string" then text elif . == null then "" else tojson end;
def swap($old; $new): split($old) | join($new);
def @tsv: map(cell(swap("\\"; "\\\\") | swap("\t"; "\\t") | swap("\n"; "\\n") | swap("\r"; "\\r"))) | join("\t");
def @csv: map(cell("\"" + swap("\""; "\"\"") + "\"")) | join(",");
