#include "boot/options/options.h"
#include "tests/host/expect.h"

CASE(a_static_address_is_a_host_on_its_subnet)
{
    static const char *const refused[] = {
        "",
        "DHCP",
        "dhcp,",
        "10.0.0.7",
        "10.0.0/24",
        "10.0.0.256/24",
        "10.0.0.010/24",
        "0x0a.0.0.7/24",
        "10.0.0.7/0",
        "10.0.0.7/31",
        "10.0.0.0/24",
        "10.0.0.255/24",
        "127.0.0.2/8",
        "224.0.0.1/24",
        "10.0.0.7/24,",
        "10.0.0.7/24,10.0.1.1",
        "10.0.0.7/24,10.0.0.7",
        "10.0.0.7/24,10.0.0.1,",
    };
    struct net_addressing parsed;

    assert_int_equal(net_parse_addressing("10.0.1.0/23,10.0.0.1", &parsed), OK);
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        if (net_parse_addressing(refused[i], &parsed) == OK)
            fail_msg("took \"%s\"", refused[i]);
    }
    assert_true(!parsed.dhcp && parsed.address == 0x0a000100 && parsed.mask == 0xfffffe00 &&
                parsed.gateway == 0x0a000001);
}

CASE(a_nic_goes_by_mac_or_by_location)
{
    struct nic_request nic;

    assert_int_equal(net_parse_nic("52-54-00-Ab-cd-0F", &nic), OK);
    assert_true(nic.by_mac);
    assert_memory_equal(nic.mac, "\x52\x54\x00\xab\xcd\x0f", NIC_MAC_BYTES);
    assert_int_equal(net_parse_nic("0001:52:14.2", &nic), OK);
    assert_true(!nic.by_mac && nic.device.address.segment == 1 && nic.device.address.bus == 0x52);
    assert_int_not_equal(net_parse_nic("52:54:00:ab:cd", &nic), OK);
    assert_int_not_equal(net_parse_nic("52:54:00:ab:cd:ef:01", &nic), OK);
    assert_int_not_equal(net_parse_nic("52:54:0:ab:cd:ef", &nic), OK);
}

CASE(a_url_gives_scheme_host_port_and_path)
{
    static const struct report_url cases[] = {
        {"tcp://10.1.2.3:65535", REPORT_TCP, {"10.1.2.3", 0x0a010203}, 65535, "/"},
        {"syslog://logs.lab", REPORT_SYSLOG, {"logs.lab", 0}, 514, "/"},
        {"http://3com", REPORT_HTTP, {"3com", 0}, 80, "/"},
        {"http://a:8080/b/c?d=%20", REPORT_HTTP, {"a", 0}, 8080, "/b/c?d=%20"},
    };
    struct report_url url;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(net_parse_url(cases[i].text, &url), OK);
        assert_true(url.scheme == cases[i].scheme && url.port == cases[i].port);
        assert_memory_equal(&url.host, &cases[i].host, sizeof(url.host));
        assert_string_equal(url.path, cases[i].path);
    }
}

CASE(a_url_that_cannot_be_honoured_is_refused)
{
    static const char *const refused[] = {
        "tcp://a",      "tcp://a:0",        "tcp://a:65536", "tcp://a:1/b",   "tcp://:1",
        "https://a",    "http://u:p@a/",    "http://a/b c",  "http://a/\r\n", "http://a..b",
        "http://1.2.3", "http://1.2.3.4.5", "http://[::1]/", "http://a?b",    "a:1",
    };
    char long_url[NET_PATH_BYTES + 32] = "http://a/";
    struct report_url url;

    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        if (net_parse_url(refused[i], &url) == OK)
            fail_msg("took \"%s\"", refused[i]);
    }
    memset(long_url + 9, 'a', NET_PATH_BYTES);
    assert_int_equal(net_parse_url(long_url, &url), ERR_MALFORMED);
    long_url[8] = 'a';
    assert_int_equal(net_parse_url(long_url, &url), ERR_MALFORMED);
}

CASE(only_a_mistake_in_its_own_options_keeps_the_network_off)
{
    static struct {
        char *words[6];
        const char *problem;
        bool usable;
    } cases[] = {
        {{"--net=dhcp", "--report=tcp://a:1", "--sed=1"}, "unknown option", true},
        {{"--net=dhcp", "--report=tcp://a:1", "--nic="}, "needs a value", false},
        {{"--net=dhcp", "--report=tcp://a"}, "expected at most 4 of", false},
        {{"--net=dhcp", "--report=http://a", "--report=http://b", "--report=http://c",
          "--report=http://d", "--report=http://e"},
         "--report=http://e: expected at most 4",
         false},
        {{"--report=tcp://10.0.0.1:1"}, "the network is off without --net", false},
        {{"--nic=00:03.0"}, "the network is off without --net", false},
        {{"--net=10.0.0.7/24", "--net-peer=a"}, "a name needs the DNS server", true},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arguments arguments = {cases[i].words, 0};
        struct options options;
        struct message problem;

        while (arguments.count < COUNT_OF(cases[i].words) && cases[i].words[arguments.count])
            arguments.count++;
        assert_int_equal(options_parse(&options, &arguments, &problem), ERR_INVALID);
        assert_contains(problem.text, cases[i].problem);
        assert_int_equal(options.net.enabled && !options.net.unsound, cases[i].usable);
        options_free(&options);
    }
}
