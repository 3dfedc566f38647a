// Prints the issues that Khronos's validator finds in a glTF file, as JSON.
const { readFileSync } = require("node:fs");
const { validateBytes } = require("gltf-validator");

validateBytes(new Uint8Array(readFileSync(process.argv[2])), { maxIssues: 0 }).then((report) =>
  console.log(JSON.stringify(report.issues.messages)),
);
