"""A lean Scrapy spider, with 32 connections and no delay. It stores nothing, and skips the slower LinkExtractor."""

import sys

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse


class Everything(Spider):
    name = "everything"
    start_urls = (sys.argv[1],)

    def parse(self, response):
        hrefs = response.xpath("//a/@href").getall() if isinstance(response, HtmlResponse) else []
        urls = {response.urljoin(href.partition("#")[0]) for href in hrefs}
        return (Request(url) for url in urls if url.startswith(sys.argv[1]))


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": 32,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
    }
)
process.crawl(Everything)
process.start()
