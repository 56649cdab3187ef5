// spider-rs with its defaults, obeying robots.txt. It stores nothing.
const { Website } = require("@spider-rs/spider-rs");

new Website(process.argv[2]).withRespectRobotsTxt(true).build().crawl();
