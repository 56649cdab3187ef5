"""A lean Scrapy spider: `scrapy_spider.py SETTINGS URL...`. It stores nothing, and skips the slower LinkExtractor."""

import json
import sys

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse


class Everything(Spider):
    name = "everything"
    start_urls = sys.argv[2:]

    def parse(self, response):
        hrefs = response.xpath("//a/@href").getall() if isinstance(response, HtmlResponse) else []
        urls = {response.urljoin(href.partition("#")[0]) for href in hrefs}
        origin = "/".join(response.url.split("/")[:3]) + "/"
        return (Request(url) for url in urls if url.startswith(origin))


process = CrawlerProcess(
    {"LOG_LEVEL": "CRITICAL", "ROBOTSTXT_OBEY": True, "TELNETCONSOLE_ENABLED": False} | json.loads(sys.argv[1])
)
process.crawl(Everything)
process.start()
